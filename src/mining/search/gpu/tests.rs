//! Launches that end early, and simulated devices: AMD's and small ones.

use super::*;
use crate::{
    compute::IN_FLIGHT,
    mining::{
        algorithm::implementation,
        pow::{Algorithm, Header, Target},
        search::selftest,
    },
    rig::params::{Choices, GROUP_SIZE},
    testing::{QUANTUS, RSHASH, SCRYPT, SHA256D, amdgcn_assembly, default_config, fast_config, opencl_device},
};

fn as_amd(info: &DeviceInfo) -> DeviceInfo {
    let mut info = info.clone();
    info.has_amd_media_ops = true;
    info
}

const AMD_BITALIGN: &str =
    "#define amd_bitalign(high, low, bits) ((uint)(((ulong)(high) << 32 | (low)) >> ((bits) & 31)))\n";

#[test]
fn an_amd_path_is_right_with_its_built_in_emulated_and_compiles_for_amdgcn() {
    check_emulated_amd_path(&[SHA256D]);
    check_amdgcn_build([SHA256D]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_other_amd_paths_are_right_and_compile_for_amdgcn() {
    check_emulated_amd_path(&[RSHASH, SCRYPT]);
    check_amdgcn_build(crate::mining::algorithm::all());
}

fn check_emulated_amd_path(algorithms: &[Algorithm]) {
    let info = opencl_device();
    for &algorithm in algorithms {
        let config = fast_config(&info, algorithm);
        let mut source = config.common_source(&as_amd(&info));
        source.text.insert_str(0, AMD_BITALIGN);
        let mut searcher =
            GpuSearcher::from_source(&config, || Context::new(&info, storage::cache_folder()), |_| source).unwrap();
        selftest::quick(&mut searcher, implementation(algorithm)).unwrap();
    }
}

fn check_amdgcn_build(algorithms: impl IntoIterator<Item = Algorithm>) {
    let info = opencl_device();
    for algorithm in algorithms {
        let config = fast_config(&info, algorithm);
        let common = config.common_source(&as_amd(&info));
        let assembly = amdgcn_assembly(&config.kernels.source(&info, common, &config));
        // For ProgPoW this source only builds the DAG, and its own tests cover the search. Quantus rotates nothing.
        assert!(assembly.contains("amd_bitalign") || algorithm.schedule.is_some() || algorithm == QUANTUS);
    }
}

#[test]
fn a_small_card_gets_defaults_that_fit_and_work() {
    check_small_card(&[SHA256D]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_small_cards_defaults_work_for_rshash_and_scrypt_too() {
    check_small_card(&[RSHASH, SCRYPT]);
}

fn check_small_card(to_run: &[Algorithm]) {
    let mut info = opencl_device();
    (info.is_gpu, info.compute_units, info.max_group_size) = (true, 64, 256);
    (info.local_memory, info.cache, info.memory, info.max_allocation) = (32 << 10, 1 << 20, 2 << 30, 512 << 20);
    let [rshash, scrypt, _] = [RSHASH, SCRYPT, SHA256D].map(|algorithm| {
        let config = default_config(&info, algorithm);
        if to_run.contains(&algorithm) {
            selftest::quick(&mut GpuSearcher::new(&info, &config).unwrap(), implementation(algorithm)).unwrap();
        }
        config.to_string()
    });
    assert_eq!(rshash, "fast kernel, plain pad, local scratch, groups of 64");
    assert_eq!(scrypt, "fast kernel, lookup gap 2, groups of 64");

    let too_large = Choices::default().with(&GROUP_SIZE, 128);
    let error = KernelConfig::new(&info, implementation(RSHASH).kernels, &too_large).err().unwrap();
    assert!(error.to_string().contains("32768 bytes of local memory"));
}

#[test]
fn an_overflow_ends_a_launch_early() {
    let info = opencl_device();
    for algorithm in [RSHASH, SHA256D] {
        let searcher = GpuSearcher::new(&info, &fast_config(&info, algorithm)).unwrap();
        let count = *searcher.launch_sizes().end().min(&(1 << 24));
        let scan = Scan { header: Header::from_seed(algorithm, 1), target: Target::one_in(1), first_nonce: 0, count };
        searcher.slots[0].launch(&*searcher.plan, &scan).unwrap().wait().unwrap();
        let Slot { queue, finds, .. } = &searcher.slots[0];
        let found = queue.read(finds, 1).unwrap()[0];
        assert!(found > FIND_CAPACITY && found < count / 2, "{algorithm}: {found} of {count}");
    }
}

#[test]
fn a_void_launch_is_cancelled_and_spoils_no_other() {
    let (info, algorithm) = (opencl_device(), SHA256D);
    let mut searcher = GpuSearcher::new(&info, &fast_config(&info, algorithm)).unwrap();
    let [known_scan, ..] = implementation(algorithm).known_answers(algorithm.into()).edges();
    searcher.start(&Scan { target: Target::one_in(1 << 16), count: 1 << 25, ..known_scan.scan }).unwrap();
    searcher.start(&known_scan.scan).unwrap();
    assert_eq!(searcher.finish_unless(&|| true).unwrap(), None);
    // Its own finds are about 500, so only the cancelling write can have made the count overflow.
    let Slot { queue, finds, .. } = &searcher.slots[0];
    assert!(queue.read(finds, 1).unwrap()[0] > FIND_CAPACITY);
    // This launch reuses the cancelled launch's buffer.
    searcher.start(&known_scan.scan).unwrap();
    for _ in 0..IN_FLIGHT {
        known_scan.check(&searcher.finish_unless(&|| false).unwrap().unwrap()).unwrap();
    }
}
