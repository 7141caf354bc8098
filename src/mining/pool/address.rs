//! URLs as people and other miners write them. Errors never quote one, since it may hold a password.

use crate::util::{secret::Secret, text};
use percent_encoding::percent_decode_str;
use url::{ParseError, Position, Url};

/// Each of our schemes, with its other spellings.
pub type Schemes = [(&'static str, &'static [&'static str])];

pub const STRATUM2_SCHEME: &str = "stratum2+tcp";
pub const POOL_SCHEMES: &Schemes = &[
    ("stratum+tcp", &["stratum", "tcp", "stratum1+tcp"]),
    ("stratum+ssl", &["stratums", "stratum+tcps", "ssl", "stratum1+ssl", "stratum+tcp+ssl"]),
    ("stratum+tls", &["tls", "stratum1+tls", "stratum+tls12", "stratum+tcp+tls"]),
    (STRATUM2_SCHEME, &["stratum2", "sv2", "sv2+tcp"]),
    ("http", &["getwork", "getwork+http", "getwork+tcp", "daemon+http"]),
    ("https", &["getwork+https", "daemon+https"]),
];
pub const PROXY_SCHEMES: &Schemes = &[("socks5", &["socks5h"])];
/// A shorter part of a path is a word such as "wallet", and no key.
const MIN_KEY: usize = 8;

fn our_scheme(typed: &str, schemes: &Schemes) -> Result<&'static str, String> {
    let word = typed.to_lowercase();
    if let Some((ours, _)) = schemes.iter().find(|(ours, others)| *ours == word || others.contains(&word.as_str())) {
        return Ok(ours);
    }
    if (word.starts_with("stratum2") || word.starts_with("sv2")) && schemes == POOL_SCHEMES {
        return Err(format!(
            "Stratum V2 has encryption of its own, and runs over TCP; write {STRATUM2_SCHEME}://host:port/KEY, \
             or stratum+ssl:// if the line is for another miner's Stratum V1 over TLS"
        ));
    }
    // A scheme that looks encrypted never gets a plain one as its suggestion.
    let is_secure = |word: &str| {
        word.ends_with('s') || ["ss", "sl", "tl", "ls", "ps", "sec"].iter().any(|sign| word.contains(sign))
    };
    let fitting = schemes
        .iter()
        .map(|(ours, _)| *ours)
        .filter(|ours| is_secure(ours) || !is_secure(&word) || ours.starts_with("socks"));
    Err(format!("the scheme \"{typed}\" is unknown; {}", text::suggestion(&word, &Vec::from_iter(fitting))))
}

fn split_scheme<'a>(
    typed: &'a str,
    schemes: &Schemes,
    default: &'static str,
) -> Result<(&'static str, &'a str), String> {
    match typed.split_once("://").filter(|(scheme, _)| !scheme.contains([':', '@'])) {
        Some((scheme, rest)) => Ok((our_scheme(scheme, schemes)?, rest)),
        // With a slash or the colon forgotten, the scheme would be taken for a host or a user.
        None if typed.contains(":/") || typed.contains("//") => Err("it is not a URL; write scheme://host:port".into()),
        None => Ok((default, typed)),
    }
}

/// The URL under our name for its scheme, and apart from it any login that was written into it.
pub fn parse(
    typed: &str,
    schemes: &Schemes,
    default_scheme: &'static str,
) -> Result<(Url, Option<(String, Secret)>), String> {
    let (scheme, rest) = split_scheme(typed, schemes, default_scheme)?;
    const PORT_RANGE: &str = "the port must be a number from 1 to 65535";
    let mut url = Url::parse(&format!("{scheme}://{rest}")).map_err(|error| match error {
        ParseError::InvalidPort => PORT_RANGE.into(),
        _ => format!("{error}; write {scheme}://host:port"),
    })?;
    // An unescaped / or # in a password ends the host early, and the rest would be logged as one.
    if url[Position::BeforePath..].contains('@') {
        return Err("it has an @ after the host; give the login as user and password instead".into());
    }
    match (url.host_str(), url.port_or_known_default()) {
        (None | Some(""), _) => return Err(format!("the host is missing; write {scheme}://host:port")),
        (_, None) => return Err(format!("the port is missing; write {scheme}://host:port")),
        (_, Some(0)) => return Err(PORT_RANGE.into()),
        _ => {}
    }
    let login = (!url.username().is_empty() || url.password().is_some())
        .then(|| (decode(url.username()), Secret::new(decode(url.password().unwrap_or_default()))));
    let _ = (url.set_username(""), url.set_password(None));
    if url.path().is_empty() {
        url.set_path("/");
    }
    Ok((url, login))
}

fn decode(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

/// The parts of its path and query that may be a service's key.
pub fn keys_in(url: &Url) -> Vec<Secret> {
    let parts = url[Position::BeforePath..Position::AfterQuery].split(['/', '?', '&', '=']);
    let keys = parts.filter(|part| part.len() >= MIN_KEY);
    keys.flat_map(|key| [Secret::new(key), Secret::new(decode(key))]).collect()
}

/// A pool's URL with the port that was given apart from it.
pub fn with_port(typed: &str, port: u16) -> Result<String, String> {
    let host_start = typed.rfind('@').map(|at| at + 1).or(typed.find("://").map(|at| at + 3)).unwrap_or(0);
    let host_end = typed[host_start..].find(['/', '?']).map_or(typed.len(), |length| host_start + length);
    match typed[host_start..host_end].rsplit(']').next().and_then(|end| end.rsplit_once(':')) {
        None => Ok(format!("{}:{port}{}", &typed[..host_end], &typed[host_end..])),
        Some((_, own)) if own.parse() == Ok(port) => Ok(typed.into()),
        Some(_) => Err("the pool's address has another port; keep one of the two".into()),
    }
}

/// A pool's URL with TLS switched on or off apart from it. A scheme with TLS never loses it.
pub fn with_tls(typed: &str, is_on: bool, default_scheme: &'static str) -> Result<String, String> {
    let (scheme, rest) = split_scheme(typed, POOL_SCHEMES, default_scheme)?;
    let scheme = match (scheme, is_on) {
        ("stratum+tcp", true) => "stratum+ssl",
        ("http", true) => "https",
        (STRATUM2_SCHEME, true) => return Err("Stratum V2 has encryption of its own; remove the flag".into()),
        ("stratum+ssl" | "stratum+tls" | "https", false) => {
            return Err("it is off, and the pool's URL asks for TLS; keep one of the two".into());
        }
        _ => scheme,
    };
    Ok(format!("{scheme}://{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_port_and_tls_change_nothing_else(
            start in "(|stratum\\+tcp://|tcp://)(|a@|a:1@|a@b:c@)(h|h\\.example|\\[::1\\])",
            path in "(|/|/a:1|\\?a)",
            port in 1..=u16::MAX,
        ) {
            let (mut url, login) = parse(&format!("{start}:{port}{path}"), POOL_SCHEMES, "stratum+tcp").unwrap();
            url.set_scheme("stratum+ssl").unwrap();
            let whole = with_tls(&with_port(&format!("{start}{path}"), port).unwrap(), true, "stratum+tcp").unwrap();
            prop_assert_eq!(parse(&whole, POOL_SCHEMES, "http").unwrap(), (url, login));
            prop_assert_eq!(with_port(&whole, port), Ok(whole.clone()));
            prop_assert!(with_port(&whole, port ^ 1).is_err() && with_tls(&whole, false, "http").is_err());
        }
    }
}
