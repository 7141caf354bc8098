//! The fields that end every result: who made it and when, and the checksum.

use jiff::Timestamp;
use serde::Serialize;
use std::env::consts::ARCH;

const CHECKSUM_VERSION: u32 = 1;
/// GIMPS's number for the platform.
const LINUX_64_PORT: u32 = 8;

#[derive(Serialize)]
pub struct Signature {
    program: Program,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    aid: Option<String>,
    os: System,
    #[serde(skip_serializing_if = "Option::is_none")]
    checksum: Option<Checksum>,
}

#[derive(Serialize)]
struct Program {
    name: &'static str,
    version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u32>,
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
        let own = Self::without_checksum(id, time);
        let Self { program, timestamp, os, .. } = &own;
        // The two empty fields are the kernel and the details.
        let origin = [program.name, program.version, "", "", os.os, os.architecture, timestamp];
        let checksum = Checksum { version: CHECKSUM_VERSION, checksum: crc(&[&work[..], &origin].concat().join(";")) };
        Self { checksum: Some(checksum), ..own }
    }

    /// For work that GIMPS defines no checksum for.
    pub fn without_checksum(id: Option<String>, time: Timestamp) -> Self {
        let program = Program { name: "reaperd", version: env!("CARGO_PKG_VERSION"), port: None };
        let os = System { os: "Linux", architecture: if ARCH == "aarch64" { "ARM64" } else { ARCH } };
        Self { program, timestamp: time.strftime("%F %T").to_string(), aid: id, os, checksum: None }
    }

    pub fn with_port(mut self) -> Self {
        self.program.port = Some(LINUX_64_PORT);
        self
    }
}
