//! The fields that end every result: who made it and when, and the checksum.

use crate::util::text;
use jiff::Timestamp;
use serde::Serialize;
use std::env::consts::ARCH;

const CHECKSUM_VERSION: u32 = 1;
/// GIMPS's number for the platform.
const LINUX_64_PORT: u32 = 8;

const MAX_NAME_CHARS: usize = 40;
/// AutoPrimeNet takes any line with one of these in quotes for that program's.
const OTHER_PROGRAMS: [&str; 10] =
    ["Prime95", "Mlucas", "gpuowl", "prpll", "prmers", "mfaktc", "mfakto", "cofact", "gvtf", "PrimePath"];

/// Whose work a result is. None of this is in the checksum.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Attribution {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub computer: Option<String>,
    /// The assignment's ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aid: Option<String>,
}

/// Checks the name of a user or a computer.
pub fn parse_name(typed: &str) -> Result<String, String> {
    let name = typed.trim();
    let is_another_programs = OTHER_PROGRAMS.iter().any(|program| program.eq_ignore_ascii_case(name))
        || ["CUDALucas v", "CUDAPm1 v"].iter().any(|mark| name.contains(mark));
    if name.is_empty() || name.contains('"') || text::printable(name, MAX_NAME_CHARS) != name {
        Err(format!("use 1 to {MAX_NAME_CHARS} printable characters, without a quotation mark"))
    } else if name.contains("${") {
        Err("nothing is replaced in this name; write it out".into())
    } else if is_another_programs {
        Err("results with this name would pass for those of another program; choose another".into())
    } else {
        Ok(name.into())
    }
}

#[derive(Serialize)]
pub struct Signature {
    program: Program,
    timestamp: String,
    #[serde(flatten)]
    attribution: Attribution,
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
    pub fn new(work: [&str; 9], attribution: Attribution, time: Timestamp) -> Self {
        let own = Self::without_checksum(attribution, time);
        let Self { program, timestamp, os, .. } = &own;
        // The two empty fields are the kernel and the details.
        let origin = [program.name, program.version, "", "", os.os, os.architecture, timestamp];
        let checksum = Checksum { version: CHECKSUM_VERSION, checksum: crc(&[&work[..], &origin].concat().join(";")) };
        Self { checksum: Some(checksum), ..own }
    }

    /// For work that GIMPS defines no checksum for.
    pub fn without_checksum(attribution: Attribution, time: Timestamp) -> Self {
        let program = Program { name: "reaperd", version: env!("CARGO_PKG_VERSION"), port: None };
        let os = System { os: "Linux", architecture: if ARCH == "aarch64" { "ARM64" } else { ARCH } };
        Self { program, timestamp: time.strftime("%F %T").to_string(), attribution, os, checksum: None }
    }

    pub fn with_port(mut self) -> Self {
        self.program.port = Some(LINUX_64_PORT);
        self
    }
}
