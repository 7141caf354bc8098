//! What the unit tests share.

use crate::{
    compute::{Tunable, all_variants},
    mining::{
        algorithm::implementation,
        pow::{Algorithm, Extranonce, Header, Target, Template, TimeRule},
        search::{Scan, Scanned, bench::FIRST_SEED, gpu::KernelConfig},
        shares::PoolStats,
        work::{Generation, Job, Share, ShareSink},
    },
    opencl::{self, Context, DeviceInfo, Source},
    platform::storage,
    rig::params::{Choices, KERNEL},
};
use parking_lot::Mutex;
use proptest::test_runner::{Config, RngSeed};
use serde::Deserialize;
use std::{fs, process::Command, sync::Arc, time::Instant};

pub use crate::mining::algorithm::{
    autolykos2::ALGORITHM as AUTOLYKOS2,
    progpow::{FIROPOW, KAWPOW},
    quantus::ALGORITHM as QUANTUS,
    rshash::ALGORITHM as RSHASH,
    scrypt::ALGORITHM as SCRYPT,
    sha256d::ALGORITHM as SHA256D,
};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(2011), failure_persistence: None, ..Config::default() }
}

/// PoCL, usually. Without any device the test fails.
pub fn opencl_device() -> DeviceInfo {
    // PoCL sets itself up on first use, and not safely from two threads.
    static FIRST: Mutex<()> = Mutex::new(());
    let _alone = FIRST.lock();
    opencl::discover().devices.into_iter().next().expect("an OpenCL device; tests/run installs PoCL")
}

pub fn context_of(info: &DeviceInfo) -> Context {
    Context::new(info, storage::cache_folder()).unwrap()
}

/// Every variant of a workload's kernels that fits the device, the default first.
pub fn variants<T>(
    workload: &dyn Tunable,
    info: &DeviceInfo,
    config: impl Fn(&Choices) -> anyhow::Result<T>,
) -> Vec<T> {
    let all = all_variants(workload, info, &Choices::default()).unwrap();
    all.iter().map(|variant| config(&variant.choices).unwrap()).collect()
}

/// For the tests that run only on request.
pub fn gpu() -> DeviceInfo {
    opencl::discover().devices.into_iter().find(|info| info.is_gpu).expect("a GPU")
}

pub fn default_config(info: &DeviceInfo, algorithm: Algorithm) -> KernelConfig {
    KernelConfig::new(info, implementation(algorithm).kernels, &Choices::default()).unwrap()
}

/// The kernel that a GPU runs, on any device.
pub fn fast_config(info: &DeviceInfo, algorithm: Algorithm) -> KernelConfig {
    KernelConfig::new(info, implementation(algorithm).kernels, &Choices::default().with(&KERNEL, "fast")).unwrap()
}

/// What clang makes of the source for an AMD card. Any warning fails.
pub fn amdgcn_assembly(source: &Source) -> String {
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    fs::write(&file, &source.text).unwrap();
    let output = Command::new("clang")
        .args(
            "-target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -O2 -Wall -Wno-unused-function -Werror -S -o -"
                .split(' '),
        )
        // It takes a `__local` variable that one work-item sets for the whole group to be uninitialised.
        .arg("-Wno-sometimes-uninitialized")
        .args(["-include", "opencl-c.h", "-cl-no-stdinc"])
        .args(source.options.split(' '))
        .arg(file.path())
        .output()
        .expect("clang is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

#[derive(Deserialize)]
pub struct Vectors {
    pub hashes: Vec<HashVector>,
    pub scans: Vec<ScanVector>,
}

#[derive(Deserialize)]
pub struct HashVector {
    pub header: String,
    pub blake512: String,
    pub scratch_after_fill: String,
    pub scratch_after_walk: String,
    pub hash: String,
}

#[derive(Deserialize)]
pub struct ScanVector {
    pub header: String,
    pub target: String,
    pub first_nonce: u32,
    pub count: u32,
    pub nonces: Vec<u32>,
}

pub fn rshash_vectors() -> Vectors {
    serde_json::from_str(include_str!("../tests/data/rshash-vectors.json")).unwrap()
}

/// A sink that keeps what it is given.
#[derive(Default)]
pub struct Collector {
    pub shares: Mutex<Vec<Share>>,
    pub work_requests: Mutex<usize>,
}

impl ShareSink for Collector {
    fn submit(&self, share: Share) {
        self.shares.lock().push(share);
    }

    fn want_work(&self) {
        *self.work_requests.lock() += 1;
    }
}

/// A job of one header, which follows from `seed`.
pub fn job(algorithm: Algorithm, seed: u64, target: Target, sink: Arc<Collector>) -> Job {
    Job {
        id: seed.to_string(),
        template: Template {
            header: Header::from_seed(algorithm, seed),
            extranonce: Extranonce::None,
            version_mask: 0,
            time_rule: TimeRule::Fixed,
        },
        target,
        received: Instant::now(),
        generation: Generation::new(),
        pool: PoolStats::new("test".into(), Default::default(), false),
        sink,
        used_up: Default::default(),
    }
}

/// Launches of `count` nonces each on the first header of an RSHash benchmark, with these finds.
pub fn launches(count: u32, finds: &[&[u32]]) -> Vec<Scanned> {
    let (header, target) = (Header::from_seed(RSHASH, FIRST_SEED), Target::one_in(1 << 17));
    let scan = |i| Scan { header, target, first_nonce: i * count, count };
    (0..).zip(finds).map(|(i, finds)| (scan(i), finds.to_vec())).collect()
}
