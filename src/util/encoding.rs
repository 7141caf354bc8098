//! Text files are in UTF-8, or in UTF-16 with a byte-order mark, as Notepad and PowerShell save them.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use std::io;
use zeroize::Zeroizing;

/// Returns the text without its byte-order mark.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match UTF_8.decode(bytes) {
        // A line that a shell has appended to UTF-16 decodes, but its newline does not.
        (text, _, false) if !text.contains('\0') && (text.ends_with('\n') || !bytes.ends_with(b"\n")) => {
            Ok(text.into())
        }
        _ => Err(io::Error::other("it has another encoding, or a mix of two; save it as UTF-8")),
    }
}

/// The byte-order mark that a file starts with, which may be empty.
pub fn mark_of(start: &[u8]) -> &[u8] {
    &start[..Encoding::for_bom(start).map_or(0, |(_, length)| length)]
}

pub fn is_utf16(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// UTF-8 text in the encoding of a file that starts like this. The copy is wiped, because it may hold a key.
pub fn encode_like(start: &[u8], text: &[u8]) -> Zeroizing<Vec<u8>> {
    let to_bytes = match Encoding::for_bom(start) {
        Some((encoding, _)) if encoding == UTF_16LE => u16::to_le_bytes,
        Some((encoding, _)) if encoding == UTF_16BE => u16::to_be_bytes,
        _ => return text.to_vec().into(),
    };
    let mut bytes = Vec::with_capacity(2 * text.len());
    bytes.extend(String::from_utf8_lossy(text).encode_utf16().flat_map(to_bytes));
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn each_mark_names_its_encoding_and_a_mix_is_refused() {
        for file in [&b"\xc3\xa9a"[..], b"\xef\xbb\xbf\xc3\xa9a", b"\xff\xfe\xe9\0a\0", b"\xfe\xff\0\xe9\0a"] {
            assert_eq!(decode(file).unwrap(), "éa");
        }
        for file in [&b"\xe9a"[..], b"a\nb\0\n\0", b"\xff\xfea\0bc\n", b"\xff\xfea\0b\n", b"\xff\xfe\0\0a\0\0\0"] {
            assert!(decode(file).is_err(), "{file:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn encoded_text_reads_back(mark in prop::sample::select(vec![&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"]), text in "\\PC*\n") {
            prop_assert_eq!(decode(&[mark, &encode_like(mark, text.as_bytes())].concat()).unwrap(), text);
        }
    }
}
