//! Passwords and keys: they cannot be printed by accident, and are cut out of what servers say.
//!
//! Every secret is known here, so one function serves for any text from any server.

use super::text;
use base64::prelude::*;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretBox, SecretString};
use std::{fmt, iter, sync::Arc};

/// How much of a server's reason or remark is shown.
pub const REASON_CHARS: usize = 400;
const HIDDEN: &str = "(hidden)";
/// Hiding the customary "x" would only garble the text.
const MIN_HIDDEN_BYTES: usize = 4;
/// How many unused secrets are still hidden. A server's message may quote a login that has since been replaced.
const KEPT_AFTER_USE: usize = 64;
/// The characters that RFC 3986 percent-encodes.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Every secret in the process, the oldest first.
static KNOWN: Mutex<Vec<Arc<Spellings>>> = Mutex::new(Vec::new());

#[derive(Clone, Default)]
pub struct Secret(Arc<Spellings>);

/// Wiped from memory when it is dropped.
#[derive(Default)]
struct Spellings {
    plain: SecretString,
    /// The forms in which a server may quote the secret, in lower case.
    quoted: SecretBox<Vec<String>>,
}

impl Secret {
    pub fn new(plain: impl Into<String>) -> Self {
        let plain = plain.into();
        let quoted = if plain.len() < MIN_HIDDEN_BYTES { Vec::new() } else { quotations(&plain) };
        let mut known = KNOWN.lock();
        let same = known.extract_if(.., |secret| secret.plain.expose_secret() == plain).next();
        let spellings =
            same.unwrap_or_else(|| Arc::new(Spellings { plain: plain.into(), quoted: Box::new(quoted).into() }));
        let is_unused = |secret: &Arc<Spellings>| Arc::strong_count(secret) == 1;
        let surplus = known.iter().filter(|secret| is_unused(secret)).count().saturating_sub(KEPT_AFTER_USE);
        known.extract_if(.., |secret| is_unused(secret)).take(surplus).for_each(drop);
        known.push(spellings.clone());
        Self(spellings)
    }

    pub fn expose(&self) -> &str {
        self.0.plain.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

fn quotations(plain: &str) -> Vec<String> {
    // As JSON writes it, within a message or within a message's message.
    let escape = |text: &String| serde_json::Value::from(&**text).to_string()[1..].strip_suffix('"').map(str::to_owned);
    let encoded = [
        hex::encode(plain),
        BASE64_STANDARD_NO_PAD.encode(plain),
        utf8_percent_encode(plain, NON_ALPHANUMERIC).to_string(),
        utf8_percent_encode(plain, RESERVED).to_string(),
        url::form_urlencoded::byte_serialize(plain.as_bytes()).collect(),
    ];
    let forms = iter::successors(Some(plain.to_owned()), escape).take(3).chain(encoded);
    let mut forms = Vec::from_iter(forms.map(|form| form.to_ascii_lowercase()));
    forms.sort_unstable();
    forms.dedup();
    forms
}

/// Makes a server's message safe to show: printable, without any secret, and cut at `limit` characters.
pub fn scrub(message: &str, limit: usize) -> String {
    let cut = message.char_indices().nth(limit).map_or(message.len(), |(at, _)| at);
    let secrets = KNOWN.lock().clone();
    let forms = || secrets.iter().flat_map(|secret| secret.quoted.expose_secret());
    // A secret may begin before the cut and end after it.
    let reach = message.ceil_char_boundary(cut + forms().map(String::len).max().unwrap_or(0));
    let searched = message[..reach].to_ascii_lowercase();

    let mut is_secret = vec![false; reach];
    for (at, found) in forms().flat_map(|form| searched.match_indices(form.as_str())) {
        is_secret[at..][..found.len()].fill(true);
    }
    let mut shown = String::new();
    for (at, character) in message[..cut].char_indices() {
        if !is_secret[at] {
            shown.push(character);
        } else if at == 0 || !is_secret[at - 1] {
            shown.push_str(HIDDEN);
        }
    }
    text::printable(&shown, usize::MAX) + if cut < message.len() { "..." } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn a_secret_is_hidden_in_every_spelling_however_many_others_come_and_go() {
        let _secrets = ["Open \"sesame\"", "sesame\" seed", "x", "a-b c!"].map(Secret::new);
        (0..1000).for_each(|number| drop(Secret::new(format!("cookie {number}"))));
        assert!(KNOWN.lock().len() < 200);
        for (message, shown) in [
            ("no x in OPEN \"SESAME\"!", "no x in (hidden)!"),
            (r#"["Open \"sesame\""]"#, r#"["(hidden)"]"#),
            ("4f70656e2022736573616d6522-1", "(hidden)-1"),
            ("T3BlbiAic2VzYW1lIg==", "(hidden)=="),
            ("a%2Db%20c%21 a-b%20c%21 a-b+c%21", "(hidden) (hidden) (hidden)"),
            ("/Open%20%22sesame%22", "/(hidden)"),
            ("Open \"sesame\" seed\n", "(hidden)\\n"),
        ] {
            assert_eq!(scrub(message, 99), shown);
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_cut_shows_a_part_of_a_secret(before in "[a-cé\n]{0,20}", password in "[w-zß]{4,12}", limit in 0..40usize) {
            let _secret = Secret::new(&password);
            let shown = scrub(&format!("{before}{password}{before}"), limit);
            prop_assert!(!shown.contains(['w', 'x', 'y', 'z', 'ß', '\n']), "{}", shown);
        }
    }
}
