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
