//! `reaperd doctor`

use crate::support::{
    driver::{FaultyDriver, on_cards, output_on_cards},
    miner::{Miner, without_privileges},
};
use std::{fs, os::unix::fs::PermissionsExt};

const ONE_JOB: &str = "doctor -a sha256d --seconds 0.1";

fn fixes(report: &str) -> Vec<&str> {
    report.split("\nWhat to fix\n").nth(1).expect(report).lines().filter(|line| line.starts_with("  ")).collect()
}

#[test]
fn a_healthy_rig_gets_its_facts_and_nothing_to_fix() {
    let (status, report) = output_on_cards("gtx1070,ryzen", "nvml\n61", ONE_JOB);
    for words in [
        "Linux ",
        "platform 0   NVIDIA CUDA",
        "7.92 GiB, at most 1.98 GiB in one buffer",
        "15 compute units, groups of up to 1024, 48.00 KiB of local memory, FP64",
        "61 °C, 310 W, fan at 55%",
        "GPU 1, which \"gpu\" leaves out",
        "state        the folder can be written",
        "Jobs on opencl:0:0 (NVIDIA GeForce GTX 1070)\n  sha256d      passed the self-test; ",
        "H/s, untuned: fast kernel",
    ] {
        assert!(report.contains(words), "{words}: {report}");
    }
    assert_eq!((status, fixes(&report), report.matches("Jobs on").count()), (0, vec!["  Nothing."], 1));
}

#[test]
fn it_goes_on_after_a_crash_and_after_a_wrong_kernel() {
    // Only AMD's cards get this option.
    let (status, report) = output_on_cards("rx580,gtx1070", "crash\n-DHAS_AMD_MEDIA_OPS=1", ONE_JOB);
    assert!(report.contains("GTX 1070)\n  sha256d      passed the self-test"), "{report}");
    assert!(status == 1 && fixes(&report)[0].contains("sha256d on opencl:0:0 crashed with SIGABRT"), "{report}");

    let (status, report) = output_on_cards("ryzen", "unlaunchable\n-DVENDOR_PATHS=1", ONE_JOB);
    assert!(report.contains("FAILED with its first kernel") && report.contains("untuned: plain kernel"), "{report}");
    assert!(status == 1 && fixes(&report)[0].contains("has to fall back"), "{report}");

    let (status, report) = output_on_cards("ryzen", "wrong", ONE_JOB);
    assert!(status == 1 && report.contains("FAILED: the self-test failed") && !report.contains("H/s"), "{report}");
}

#[test]
fn a_driver_that_never_lists_its_devices_is_named() {
    let driver = FaultyDriver::new("stuck");
    let mut doctor = on_cards(&driver, "ryzen", "doctor -c reaperd.toml", "[gpu]\nhang_seconds = 1");
    assert_eq!(doctor.exit_code(), 1);
    assert!(fixes(&doctor.log())[0].contains("listing the devices did not end within 10 s"));
}

#[test]
fn the_cures_for_a_full_card_and_for_rusticl_are_given() {
    let (status, report) = output_on_cards("ryzen", "occupied\n12270", "doctor -a scrypt");
    assert!(status == 1 && fixes(&report)[0].contains("too little of its memory is free"), "{report}");
    let (status, report) = output_on_cards("rx580-rusticl", "", "doctor");
    assert!(status == 1 && fixes(&report)[0].contains("set RUSTICL_ENABLE="), "{report}");
    let (status, report) = output_on_cards("a770", "", "doctor -a prp -d cpu");
    assert!(status == 0 && report.contains("does not run on this device"), "{report}");
}

#[test]
fn the_report_names_bad_files_and_holds_nothing_private() {
    let driver = FaultyDriver::new("");
    let pool = "[[pool]]\nurl = 'stratum+tcp://127.0.0.77:1'\nalgorithm = 'sha256d'\nuser = 'wallet77'\npassword = 'secret77'\n";
    for (config, fix_count) in [(pool.to_owned(), 2), (format!("{pool}wallet77 secret77"), 3)] {
        let mut doctor = Miner::spawn(&format!("{ONE_JOB} -c reaperd.toml"), &config, |command| {
            let home = command.get_current_dir().unwrap().join("login77");
            fs::create_dir_all(home.join("state")).unwrap();
            fs::write(home.join("state/tuning.json"), "{").unwrap();
            fs::create_dir(home.join("run")).unwrap();
            fs::set_permissions(home.join("run"), fs::Permissions::from_mode(0o555)).unwrap();
            command.env("STATE_DIRECTORY", home.join("state")).env("RUNTIME_DIRECTORY", home.join("run"));
            command.env("SUDO_USER", "login77").env("GPU_DEVICE_ORDINAL", "/home/other77/x, /srv/login77");
            driver.install_cards("ryzen", command.env("HOME", home));
            without_privileges(command);
        });
        assert_eq!(doctor.exit_code(), 1);
        let report = doctor.log();
        let fixes = fixes(&report);
        assert!(fixes[0].contains("the runtime folder cannot be written") && fixes.len() == fix_count);
        assert!(fixes[1].contains(" ~/state/tuning.json cannot be used") && report.contains("passed the self-test"));
        assert!(["127.0.0.77", "wallet77", "secret77", "login77", "other77"].iter().all(|word| !report.contains(word)));
    }
}
