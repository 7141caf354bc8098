//! Builds `tests/faulty_driver`, and puts it between the miner and the real OpenCL driver.

use super::{in_project, output_of};
use std::{fs, process::Command, sync::LazyLock};
use tempfile::TempDir;

pub const PCI_ADDRESS: &str = "0000:7e:1f.0";
const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/faulty-driver");

/// The real loader's path, once the faulty one is built.
static REAL_LOADER: LazyLock<String> = LazyLock::new(|| {
    fs::create_dir_all(FOLDER).unwrap();
    let (source, library) = (in_project("tests/faulty_driver/lib.rs"), format!("{FOLDER}/libOpenCL.so.1"));
    output_of(Command::new("rustc").args([
        "--edition=2024",
        "--crate-type=cdylib",
        "-Dwarnings",
        &source,
        "-o",
        &library,
    ]));
    fs::copy(&library, format!("{FOLDER}/libnvidia-ml.so.1")).unwrap();
    output_of(Command::new("cc").arg("-print-file-name=libOpenCL.so.1")).trim().into()
});

pub struct FaultyDriver(TempDir);

impl FaultyDriver {
    pub fn new(fault: &str) -> Self {
        let driver = Self(tempfile::tempdir().unwrap());
        driver.set(fault);
        driver
    }

    /// Takes effect at once, in every process that uses this driver.
    pub fn set(&self, fault: &str) {
        fs::write(self.0.path().join("next"), fault).unwrap();
        fs::rename(self.0.path().join("next"), self.0.path().join("fault")).unwrap();
    }

    /// The nonces that the fault `blind` has kept from the miner.
    pub fn hidden_finds(&self) -> Vec<u32> {
        let bytes = fs::read(self.0.path().join("fault.hidden")).unwrap();
        bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
    }

    /// The kernels, and programs from source, that were made and not released.
    pub fn live_programs(&self) -> usize {
        let marks = fs::read_to_string(self.0.path().join("fault.programs")).unwrap();
        marks.matches('+').count() - marks.matches('-').count()
    }

    /// What the fault `entropy` has seen.
    pub fn draws(&self) -> Vec<[u8; 32]> {
        fs::read(self.0.path().join("fault.draws")).unwrap().as_chunks().0.to_vec()
    }

    /// Also puts it in front of the C library.
    pub fn preload(&self, command: &mut Command) {
        self.install(command);
        command.env("LD_PRELOAD", format!("{FOLDER}/libOpenCL.so.1"));
    }

    pub fn install_with_doubles(&self, command: &mut Command) {
        self.install(command.env("HAS_DOUBLES", "1"));
    }

    pub fn install(&self, command: &mut Command) {
        command.env("REAL_LOADER", &*REAL_LOADER).env("LD_LIBRARY_PATH", FOLDER);
        command.env("FAULT_FILE", self.0.path().join("fault"));
    }
}
