//! Builds `tests/faulty_driver`, and puts it between the miner and the real OpenCL driver.

use super::{
    in_project,
    miner::{Miner, with_own_cache},
    output_of,
};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::PathBuf,
    process::Command,
    sync::LazyLock,
};
use tempfile::TempDir;

pub const PCI_ADDRESS: &str = "0000:7e:1f.0";

/// The folder of the faulty loader. The first test process that needs it builds it.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = in_project("tests/faulty_driver/lib.rs");
    let files =
        BTreeSet::from_iter(fs::read_dir(in_project("tests/faulty_driver")).unwrap().map(|file| file.unwrap().path()));
    let checksum = crc32fast::hash(&Vec::from_iter(files.iter().flat_map(|file| fs::read(file).unwrap())));
    let folder = PathBuf::from(format!("{}/faulty-driver-{checksum:08x}", env!("CARGO_TARGET_TMPDIR")));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::open(&folder).unwrap();
    lock.lock().unwrap();
    let [opencl, nvml] = ["libOpenCL.so.1", "libnvidia-ml.so.1"].map(|name| folder.join(name));
    if !nvml.exists() {
        let options = ["--edition=2024", "--crate-type=cdylib", "-Dwarnings", &source, "-o"];
        output_of(Command::new("rustc").args(options).arg(&opencl));
        fs::copy(opencl, folder.join("draft")).unwrap();
        fs::rename(folder.join("draft"), nvml).unwrap();
    }
    folder
});

static REAL_LOADER: LazyLock<String> =
    LazyLock::new(|| output_of(Command::new("cc").arg("-print-file-name=libOpenCL.so.1")).trim().into());

/// Faults of the compiler, which a cached kernel would bypass.
const BUILD_FAULTS: [&str; 5] = ["miscompile", "slow", "deep", "crash", "stall"];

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

    /// How many batches the latest `kernels` were sent in, once the fault `count` has seen that many.
    pub fn batches_in_latest(&self, kernels: usize) -> Option<usize> {
        let marks = fs::read_to_string(self.0.path().join("fault.launches")).ok()?;
        Some(marks[marks.len().checked_sub(kernels)?..].matches('!').count())
    }

    /// What the fault `entropy` has seen.
    pub fn draws(&self) -> Vec<[u8; 32]> {
        fs::read(self.0.path().join("fault.draws")).unwrap().as_chunks().0.to_vec()
    }

    /// Also puts it in front of the C library.
    pub fn preload(&self, command: &mut Command) {
        self.install(command);
        command.env("LD_PRELOAD", FOLDER.join("libOpenCL.so.1"));
    }

    /// Whether a build has met the fault `stall` since the last call.
    pub fn take_stall(&self) -> bool {
        fs::remove_file(self.0.path().join("fault.stalled")).is_ok()
    }

    /// Whether a call has met the fault `hang`.
    pub fn has_hung(&self) -> bool {
        self.0.path().join("fault.hung").exists()
    }

    /// Whether a simulated card has put a buffer into the host's memory.
    pub fn has_used_host_memory(&self) -> bool {
        self.0.path().join("fault.in_host_memory").exists()
    }

    /// `cards` is a list of profiles, as `tests/faulty_driver/cards.rs` describes it.
    pub fn install_cards(&self, cards: &str, command: &mut Command) {
        self.install(command.env("CARDS", cards));
    }

    pub fn install_with_doubles(&self, command: &mut Command) {
        self.install(command.env("HAS_DOUBLES", "1"));
    }

    pub fn install(&self, command: &mut Command) {
        command.env("REAL_LOADER", &*REAL_LOADER).env("LD_LIBRARY_PATH", &*FOLDER);
        command.env("FAULT_FILE", self.0.path().join("fault"));
        let fault = fs::read_to_string(self.0.path().join("fault")).unwrap();
        if BUILD_FAULTS.iter().any(|name| fault.starts_with(name)) {
            with_own_cache(command);
        }
    }
}

/// Starts a command on simulated cards, with this as its `reaperd.toml`.
pub fn on_cards(driver: &FaultyDriver, cards: &str, arguments: &str, config: &str) -> Miner {
    Miner::spawn(arguments, config, |command| driver.install_cards(cards, command))
}

/// The exit status and the output of a command on simulated cards.
#[track_caller]
pub fn output_on_cards(cards: &str, fault: &str, arguments: &str) -> (i32, String) {
    let driver = FaultyDriver::new(fault);
    let mut command = on_cards(&driver, cards, arguments, "");
    (command.process.0.wait().unwrap().code().unwrap(), command.log())
}
