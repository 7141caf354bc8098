//! Finds passwords and private keys on the command line, before anything can show them.

use super::foreign_flags;
use bitcoin::PrivateKey;
use std::ops::Range;

pub const PASSWORD_FLAGS: [&str; 3] = ["-p", "--password", "--pass"];
/// Base58 decoding takes quadratic time, so only words of a WIF key's length are decoded.
const WIF_LENGTHS: Range<usize> = 51..53;

/// Whether an argument holds a private key, which an error message would then quote. The vanity commands also refuse
/// whatever merely looks like a key.
pub fn contains_private_key(arguments: &[String]) -> bool {
    let looks_like_a_key = |word: &str| match word.trim_start_matches("0x").as_bytes() {
        wif @ [b'5' | b'K' | b'L', ..] if (48..=54).contains(&wif.len()) => wif.iter().all(u8::is_ascii_alphanumeric),
        digits => digits.len() == 64 && digits.iter().all(u8::is_ascii_hexdigit),
    };
    let is_a_key = |word: &str| WIF_LENGTHS.contains(&word.len()) && PrivateKey::from_wif(word).is_ok();
    let is_vanity = arguments.first().is_some_and(|command| command.starts_with("vanity"));
    // Paths are not split here, because a folder that is named after a hash would look like a hex key.
    let mut words =
        arguments.iter().flat_map(|argument| argument.split(|c: char| !c.is_ascii_alphanumeric() && c != '/'));
    words.any(|word| (is_vanity && looks_like_a_key(word)) || word.split('/').any(is_a_key))
}

/// The parts of an argument that are a password, or a URL's path, which may be a service's key.
pub fn passwords_in(previous: &[u8], argument: &[u8]) -> Vec<Range<usize>> {
    let start_of_value = |flags: &[&str]| {
        let is_attached = |flag: &&&str| {
            argument.starts_with(flag.as_bytes()) && (flag.len() == 2 || argument.get(flag.len()) == Some(&b'='))
        };
        let follows_flag = flags.iter().any(|flag| flag.as_bytes() == previous);
        if follows_flag {
            Some(0)
        } else {
            flags.iter().find(is_attached).map(|flag| flag.len() + usize::from(argument.get(flag.len()) == Some(&b'=')))
        }
    };
    if let Some(start) = start_of_value(&PASSWORD_FLAGS) {
        return Vec::from_iter(Some(start..argument.len()));
    }
    let url_flags = Vec::from_iter(["-o", "--url"].into_iter().chain(foreign_flags::spellings_of("--url")));
    let Some(start) = start_of_value(&url_flags) else { return Vec::new() };
    let after = |from: usize, needle: &[u8]| {
        argument[from..].windows(needle.len()).position(|window| window == needle).map(|at| from + at + needle.len())
    };
    let login_end = argument.iter().rposition(|&byte| byte == b'@');
    let login = after(start, b"://").filter(|&login| login_end.is_none_or(|end| login <= end)).unwrap_or(start);
    let password = after(login, b":").zip(login_end).map(|(start, end)| start..end).filter(|range| !range.is_empty());
    let host = login_end.unwrap_or(login);
    let path = [after(host, b"/"), after(host, b"?")].into_iter().flatten().min();
    password.into_iter().chain(path.map(|start| start..argument.len())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    fn hidden(line: &str) -> String {
        let arguments = Vec::from_iter(["reaperd"].into_iter().chain(line.split(' ')));
        let hide = |pair: &[&str]| {
            let mut shown = pair[1].as_bytes().to_vec();
            passwords_in(pair[0].as_bytes(), pair[1].as_bytes()).into_iter().for_each(|part| shown[part].fill(b'*'));
            String::from_utf8(shown).unwrap()
        };
        Vec::from_iter(arguments.windows(2).map(hide)).join(" ")
    }

    #[test]
    fn every_spelling_of_a_password_is_hidden_and_nothing_else() {
        for (line, shown) in [
            ("-u a -p -bc -pde --pass f --password=g -d 0", "-u a -p *** -p** --pass * --password=* -d 0"),
            ("--payout-address a --public-key b -o h:1", "--payout-address a --public-key b -o h:1"),
            ("-o http://a:b@c@h:1/key --url=a:b@h:1?k", "-o http://a:***@h:1/*** --url=a:*@h:1?*"),
            ("-P tcp://a:b@h:1 --pool=a:b@h:1 -s a:b@h", "-P tcp://a:*@h:1 --pool=a:*@h:1 -s a:*@h"),
            ("-otcp://a@h:1 -o tcp://h:1/", "-otcp://a@h:1 -o tcp://h:1/"),
        ] {
            assert_eq!(hidden(line), shown);
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn the_parts_lie_inside_the_argument(line in "(-o|-p|--url|[ =:/@?a]){0,12}") {
            prop_assert_eq!(hidden(&line).len(), line.len());
        }
    }
}
