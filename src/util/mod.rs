//! Independent helpers that know nothing about reaperd: threads and blocking calls, retries, servers and TLS, and the
//! handling of text, secrets and TOML.

pub mod background;
pub mod background_writer;
pub mod backoff;
pub mod blocking_pool;
pub mod encoding;
pub mod secret;
pub mod server;
pub mod text;
pub mod tls;
pub mod toml_reader;

/// The number that up to eight bytes spell, least significant first.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |n, &byte| n << 8 | u64::from(byte))
}

pub fn unix_seconds() -> f64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// Whether a URL's host is `localhost` or a loopback address. An IPv6 address may have its brackets.
pub fn is_loopback_host(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.to_canonical().is_loopback())
}
