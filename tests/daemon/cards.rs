//! Settings for one card, cards that come late, and the guards of the commands that need no daemon.

use crate::support::{
    driver::{FaultyDriver, PCI_ADDRESS, on_cards},
    eventually,
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_BOTH, ON_OPENCL, with_own_cache},
    pause,
    stratum_pool::StratumPool,
};
use std::fs;

#[test]
fn a_device_section_applies_to_its_card_alone() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new(""));
    let config = |keys: &str| {
        let sections = format!(
            "[gpu]\nwork_group_size = 32\n[[device]]\nid = '{PCI_ADDRESS}'\n{keys}\n[[device]]\nid = 'opencl:0:9'"
        );
        format!("{ON_BOTH}{}{sections}", pool.section())
    };
    let miner = Miner::start_with(&config("enabled = false"), |command| driver.install(command));
    pool.expect_shares(1);
    assert_eq!(miner.status()["devices"][1]["state"], "disabled");
    miner.expect_log("[[device]] opencl:0:9 has no effect");

    let changes = miner.reload_with(&config("work_group_size = 8"));
    assert!(
        changes.contains(&format!("[[device]] {PCI_ADDRESS}: work_group_size, enabled (now true) changed")),
        "{changes}"
    );
    miner.expect_log("opencl:0:0 passed the sha256d self-test: plain kernel, groups of 8");

    fs::write(miner.path("reaperd.toml"), config("enabled = false\n[[device]]\nid = 'cpu'\nenabled = false")).unwrap();
    assert!(miner.refusal("reload").contains("every device that was found has enabled = false"));
    miner.expect_more("/devices/1/shares/accepted", 1);
}

#[test]
fn a_card_rests_at_its_own_temperature_and_status_shows_its_readings() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new("nvml\n75"));
    let config = format!("{ON_OPENCL}{}[[device]]\nid = '{PCI_ADDRESS}'\npause_celsius = 80", pool.section());
    let miner = Miner::start_with(&config, |command| driver.install(command));
    pool.expect_shares(1);
    eventually("the readings", || {
        ["75 °C", "310 W", "55%", "1980 MHz", "2619 MHz", "H/J"].iter().all(|part| miner.run("status").contains(part))
    });
    driver.set("nvml\n80");
    miner.expect_state("/devices/0/state", "cooling");
    driver.set("nvml\n70");
    miner.expect_more("/shares/accepted", 3);
    assert!(miner.status()["devices"][0]["memory_celsius"].is_null());

    driver.set("nvml\n60\n100");
    miner.expect_log("is at 100 °C (memory); resting it until it is down to 90 °C");
    miner.expect_state("/devices/0/state", "cooling");
    assert!(miner.run("status").contains("60 °C  100 °C"));
    miner.reload_with(&format!("{config}\npause_memory_celsius = 110"));
    miner.expect_more("/shares/accepted", 3);
}

#[test]
fn bench_rests_a_hot_card() {
    let driver = FaultyDriver::new("nvml\n95");
    let mut bench = Miner::spawn("bench -a sha256d -d opencl:0:0 --seconds 0.1", "", |command| {
        with_own_cache(command);
        driver.install(command);
    });
    bench.expect_log("is at 95 °C; resting it");
    eventually("the kernel", || bench.path("cache/kernels").exists());
    pause(3.0);
    assert!(!bench.log().contains("rate "));
    driver.set("nvml\n60");
    assert_eq!(bench.exit_code(), 0);
}

#[test]
fn a_card_that_appears_later_is_picked_up() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new("absent"));
    let miner = Miner::start_with(&format!("{ON_BOTH}{}", pool.section()), |command| driver.install(command));
    miner.expect_state("/devices/1/state", "missing");
    driver.set("");
    miner.expect_more("/devices/1/shares/accepted", 1);
    assert!(miner.log().contains("has appeared") && miner.status()["devices"][2].is_null());
    assert_eq!(pool.state().connections_made, 1);
}

/// The real loader reads its list of drivers only once.
#[test]
fn a_driver_that_is_installed_later_is_picked_up_once_that_can_do_no_harm() {
    let (pool, vendors) = (StratumPool::start(Sha256d), tempfile::tempdir().unwrap());
    let mut miner = Miner::start_with(&format!("{ON_BOTH}{}", pool.section()), |command| {
        command.env("OCL_ICD_VENDORS", vendors.path());
    });
    miner.expect_state("/devices/1/state", "missing");
    miner.run("pause cpu");
    let config = fs::read_to_string(miner.path("reaperd.toml")).unwrap();
    fs::write(miner.path("reaperd.toml"), "half = 'edited").unwrap();
    fs::copy("/etc/OpenCL/vendors/pocl.icd", vendors.path().join("pocl.icd")).unwrap();
    miner.expect_log("the config file is not the one in force");
    fs::write(miner.path("reaperd.toml"), config).unwrap();
    miner.expect_log("restarts itself");
    // Only the new run can say this, and by then its socket is up.
    miner.expect_log("opencl:0:0 passed the sha256d self-test");
    miner.expect_more("/devices/1/shares/accepted", 1);
    miner.expect_state("/devices/0/state", "paused");
    miner.stop();
    assert_eq!(miner.log().matches("restarts itself").count(), 1);
}

#[test]
fn tune_refuses_a_device_that_a_daemon_is_using() {
    let pool = StratumPool::start(Sha256d);
    let miner = Miner::start(&format!("{ON_OPENCL}{}[monitor]\ncontrol_socket = 'own.sock'", pool.section()));
    pool.expect_shares(1);
    let tune = "tune -d opencl:0:0 -a sha256d --seconds 0.1";
    assert!(miner.refusal(tune).contains("a running reaperd is using opencl:0:0"));
    assert!(!miner.path("state/tuning.json").exists());

    miner.run("pause opencl:0:0 --socket own.sock");
    eventually("the pause", || miner.run("status --socket own.sock").contains("paused"));
    assert!(miner.run(tune).contains("best: "));
}

#[test]
fn tune_refuses_a_card_that_another_program_keeps_busy() {
    let tune = |busy_percent: u32| {
        let driver = FaultyDriver::new(&format!("nvml\n60\n70\n{busy_percent}"));
        let mut run =
            Miner::spawn("tune -d opencl:0:0 -a sha256d --seconds 0.01", "", |command| driver.install(command));
        (run.exit_code(), run.path("state/tuning.json").exists(), run.log())
    };
    let (status, has_stored, log) = tune(25);
    assert!(status == 1 && !has_stored && log.contains("another program keeps opencl:0:0"), "{log}");
    let (status, has_stored, log) = tune(24);
    assert!(status == 0 && has_stored, "{log}");
}

#[test]
fn bench_tune_and_selftest_name_a_device_that_hangs() {
    let driver = FaultyDriver::new("hang");
    let commands = ["bench", "tune", "selftest"].map(|command| {
        let arguments = format!("{command} -a sha256d -d opencl:0:0 -c reaperd.toml");
        Miner::spawn(&arguments, "[gpu]\nhang_seconds = 1", |command| driver.install(command))
    });
    for mut command in commands {
        assert_eq!(command.exit_code(), 1);
        assert!(command.log().lines().any(|line| line.contains("is hung") && line.contains(PCI_ADDRESS)));
    }
}

#[test]
fn the_rigs_power_is_that_of_its_cards_and_its_energy_follows_from_it() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new("nvml\n60"));
    let config = format!("{}[gpu]\nautotune = false\nkernel = 'plain'\nmax_load_percent = 10", pool.section());
    let miner = on_cards(&driver, "rtx3060,rtx3060", "run reaperd.toml", &config);
    eventually("both readings", || miner.status()["watts"] == 620.0);
    let read = || {
        ["watt_hours", "uptime_seconds"].map({
            let status = miner.status();
            move |key| status[key].as_f64().unwrap()
        })
    };
    let [before, then] = read();
    eventually("two watt-hours", || read()[0] > before + 2.0);
    let [after, now] = read();
    assert!((560.0..680.0).contains(&(3600.0 * (after - before) / (now - then))));
    assert!(miner.run("status").lines().next().unwrap().contains(", 620 W, "));
    miner.expect_log(" | 620 W, ");
}
