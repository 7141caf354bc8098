//! What any daemon needs, and nothing that is particular to this one.

pub mod backoff;
pub mod errand;
pub mod secret;
pub mod server;
pub mod spool;
pub mod storage;
pub mod text;
pub mod tls;
pub mod toml_reader;
