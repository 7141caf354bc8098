//! The fields that end every result: who made it and when, and the checksum.

use jiff::Timestamp;
use serde::Serialize;
use std::env::consts::ARCH;

const CHECKSUM_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Signature {
    program: Program,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    aid: Option<String>,
    os: System,
    checksum: Checksum,
}

#[derive(Serialize)]
struct Program {
    name: &'static str,
    version: &'static str,
}

#[derive(Serialize)]
struct System {
    os: &'static str,
    architecture: &'static str,
}

#[derive(Serialize)]
struct Checksum {
    version: u32,
    checksum: String,
}

/// The CRC-32 as GIMPS's programs write it, in results and in checkpoints.
pub fn crc(text: &str) -> String {
    format!("{:08X}", crc32fast::hash(text.as_bytes()))
}

impl Signature {
    /// `work` is the first nine of the checksum's sixteen fields, which depend on the kind of work.
    pub fn new(work: [&str; 9], id: Option<String>, time: Timestamp) -> Self {
        let program = Program { name: "reaperd", version: env!("CARGO_PKG_VERSION") };
        let os = System { os: "Linux", architecture: if ARCH == "aarch64" { "ARM64" } else { ARCH } };
        let timestamp = time.strftime("%F %T").to_string();
        // The two empty ones are the kernel and the details.
        let origin = [program.name, program.version, "", "", os.os, os.architecture, &timestamp];
        let checksum = Checksum { version: CHECKSUM_VERSION, checksum: crc(&[&work[..], &origin].concat().join(";")) };
        Self { program, timestamp, aid: id, os, checksum }
    }
}
