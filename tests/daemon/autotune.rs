//! Simulated cards that tune themselves while they work.

use crate::support::{
    driver::{FaultyDriver, on_cards, output_on_cards},
    eventually,
    factoring::{ENDLESS, WorkFolder},
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_OPENCL, without_privileges},
    pause, prp,
    stratum_pool::StratumPool,
    text_of, vanity,
};
use serde_json::{Value, json};
use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
};
use tempfile::TempDir;

/// It has one compute unit, so its launches are short. With no card beside it, `"gpu"` takes it.
const CARD: &str = "ryzen";
const PLAIN: &str = "-DVENDOR_PATHS=0";
/// It leaves two variants to time.
const ONE_GROUP_SIZE: &str = "[gpu]\nwork_group_size = 64\n";
const TUNED: &str = "has tuned sha256d";
/// Longer than a card works before it begins to tune.
const QUIET_SECONDS: f64 = 7.0;

/// A pool and folders that outlive each miner.
struct Rig {
    pool: StratumPool,
    driver: FaultyDriver,
    state: TempDir,
    cache: TempDir,
}

impl Rig {
    fn new(fault: &str) -> Self {
        let (pool, state) = (StratumPool::low_difficulty(Sha256d), tempfile::tempdir().unwrap());
        Self { pool, driver: FaultyDriver::new(fault), state, cache: tempfile::tempdir().unwrap() }
    }

    fn start(&self, cards: &str, config: &str) -> Miner {
        self.spawn("run -c reaperd.toml", cards, config)
    }

    fn spawn(&self, arguments: &str, cards: &str, config: &str) -> Miner {
        Miner::spawn(arguments, &format!("{}{config}", self.pool.section()), |command| {
            self.driver.install_cards(cards, command);
            command.env("STATE_DIRECTORY", self.state.path()).env("CACHE_DIRECTORY", self.cache.path());
            without_privileges(command);
        })
    }

    fn attempts(&self) -> usize {
        fs::read_dir(self.cache.path().join("attempts")).map_or(0, Iterator::count)
    }

    /// Waits until a build has met the fault `stall`.
    fn expect_stall(&self) {
        eventually("the compiler to stall", || self.driver.take_stall());
    }

    fn write(&self, text: &str) {
        fs::write(self.state.path().join("tuning.json"), text).unwrap();
    }

    fn text(&self) -> String {
        fs::read_to_string(self.state.path().join("tuning.json")).unwrap_or_default()
    }

    fn results(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.text())
            .map_or(Vec::new(), |file| file["results"].as_array().unwrap().clone())
    }

    /// Returns the log of a miner that mines for a while and does not tune.
    fn mine_untuned(&self, config: &str) -> String {
        let miner = self.start(CARD, config);
        miner.expect_more("/shares/accepted", 1);
        pause(QUIET_SECONDS);
        assert!(!miner.log().contains("is tuning"));
        miner.log()
    }
}

/// An entry for [`CARD`] as the first release wrote it, with the plain kernel in groups of 32.
fn released_entry(algorithm: &str, rate: f64) -> Value {
    let (_, listing) = output_on_cards(CARD, "", "devices --json");
    let card = &serde_json::from_str::<Value>(listing.lines().last().unwrap()).unwrap()[0];
    json!({
        "device": card["name"], "driver": card["driver"], "algorithm": algorithm, "kernel": "plain",
        "work_group_size": 32, "pad_layout": "plain", "lookup_gap": 1, "hashes_per_second": rate,
    })
}

fn file_of(entry: &Value) -> String {
    json!({"version": 1, "results": [entry]}).to_string()
}

#[test]
fn the_fastest_variant_is_kept_until_the_driver_changes() {
    let rig = Rig::new(&format!("favour\n{PLAIN}"));
    let mut miner = rig.start(CARD, "");
    miner.expect_log(TUNED);
    miner.expect_more("/shares/accepted", 3);
    miner.stop();
    let log = miner.log();
    assert!(log.contains("passed the sha256d self-test: fast kernel") && log.contains("is tuning sha256d, 2 of 2"));
    let [entry] = &rig.results()[..] else { panic!("{}", rig.text()) };
    assert!(entry["kernel"] == "plain" && entry["automatic"] == true);

    let variant = format!("self-test: plain kernel, groups of {}", entry["work_group_size"]);
    assert!(rig.mine_untuned("").contains(&variant));
    rig.driver.set("updated");
    rig.start(CARD, "").expect_log("is tuning sha256d");
}

#[test]
fn a_miner_goes_on_while_the_compiler_is_busy_and_a_kill_loses_nothing() {
    let (rig, other) = (Rig::new(&format!("stall\n{PLAIN}")), released_entry("scrypt", 1.0));
    rig.write(&file_of(&other));
    let miner = rig.start(CARD, ONE_GROUP_SIZE);
    rig.expect_stall();
    rig.pool.expect_shares(5);
    drop(miner);

    rig.driver.set("");
    let miner = rig.start(CARD, ONE_GROUP_SIZE);
    miner.expect_log(&format!("{TUNED} with 2 variants"));
    eventually("the result", || rig.results().len() == 2 && rig.attempts() == 0);
    assert!(!miner.log().contains("failed"));
    let results = rig.results();
    assert!(other.as_object().unwrap().iter().all(|(key, value)| results[0][key] == *value), "{results:?}");
    assert_eq!(results[1]["work_group_size"], 64, "the config wins");
}

#[test]
fn a_variant_that_crashes_the_driver_is_given_up_even_with_a_damaged_file() {
    let rig = Rig::new(&format!("crash\n{PLAIN}"));
    rig.write("{");
    for _ in 0..2 {
        assert_eq!(rig.start(CARD, ONE_GROUP_SIZE).process.0.wait().unwrap().signal(), Some(libc::SIGABRT));
    }
    let miner = rig.start(CARD, ONE_GROUP_SIZE);
    miner.expect_log(TUNED);
    miner.expect_more("/shares/accepted", 3);
    assert!(miner.log().contains("plain kernel, groups of 64: it failed: reaperd has ended twice while trying it"));
}

#[test]
fn neither_a_stop_nor_a_kill_bars_the_default() {
    let rig = Rig::new("stall\n-DVENDOR_PATHS=1");
    let bench = || rig.spawn("bench -a sha256d --seconds 0.1 -c reaperd.toml", CARD, ONE_GROUP_SIZE);
    for (signal, attempts) in [(libc::SIGINT, 0), (libc::SIGKILL, 1), (libc::SIGKILL, 2)] {
        let mut run = bench();
        rig.expect_stall();
        run.signal(signal);
        run.process.0.wait().unwrap();
        assert_eq!(rig.attempts(), attempts);
    }
    rig.driver.set("");
    let mut run = bench();
    assert_eq!(run.exit_code(), 0);
    assert!(run.log().contains(TUNED) && !run.log().contains("failed"));
}

#[test]
fn a_compiler_that_hangs_ends_the_tuning_and_not_the_work() {
    let rig = Rig::new("");
    // With the default in the cache, its build stays far within the time limit.
    assert_eq!(rig.spawn("selftest -d 0 -a sha256d", CARD, "").exit_code(), 0);
    rig.driver.set(&format!("stall\n{PLAIN}"));
    let miner = rig.start(CARD, "[gpu]\nhang_seconds = 2");
    miner.expect_log(
        "cannot tune sha256d: plain kernel, groups of 256: the driver's compiler has not answered for 20 s",
    );
    rig.pool.expect_shares(3);
    assert!(rig.text().is_empty());
}

#[test]
fn a_paused_card_does_not_hold_up_an_equal_one() {
    let rig = Rig::new(&format!("stall\n{PLAIN}"));
    let miner = rig.start(&format!("{CARD},{CARD}"), ONE_GROUP_SIZE);
    rig.expect_stall();
    let (first, second) = match miner.log().contains("opencl:0:0 is tuning") {
        true => ("opencl:0:0", "opencl:0:1"),
        false => ("opencl:0:1", "opencl:0:0"),
    };
    miner.run(&format!("pause {first}"));
    rig.driver.set("");
    miner.expect_log(&format!("{second} {TUNED}"));
}

#[test]
fn a_variant_that_is_wrong_is_never_kept() {
    let condition = "first + i < scan.count &&";
    let rig = Rig::new(&format!("miscompile\n{condition}\n{condition} VENDOR_PATHS &&"));
    let miner = rig.start(CARD, ONE_GROUP_SIZE);
    eventually("the result", || !rig.results().is_empty());
    assert!(miner.log().contains("plain kernel, groups of 64: it failed: the self-test failed"));
    assert_eq!(rig.results()[0]["kernel"], "fast");
    miner.expect_more("/shares/accepted", 3);
    assert_eq!(miner.count("/devices/0/checks_failed"), 0);
}

#[test]
fn equal_cards_are_tuned_once() {
    let rig = Rig::new(&format!("favour\n{PLAIN}"));
    let miner = rig.start(&format!("{CARD},{CARD}"), ONE_GROUP_SIZE);
    miner.expect_log(TUNED);
    for id in ["opencl:0:0", "opencl:0:1"] {
        miner.expect_log(&format!("{id} passed the sha256d self-test: plain kernel"));
    }
    assert_eq!(miner.log().matches("is tuning sha256d, 1 of").count(), 1);
}

#[test]
fn a_read_only_state_folder_stops_neither_the_tuning_nor_the_work() {
    let (rig, before) = (Rig::new(&format!("favour\n{PLAIN}")), file_of(&released_entry("scrypt", 1.0)));
    rig.write(&before);
    fs::set_permissions(rig.state.path(), fs::Permissions::from_mode(0o555)).unwrap();
    let miner = rig.start(CARD, ONE_GROUP_SIZE);
    miner.expect_log("the tuning of sha256d lasts only until reaperd ends: cannot write");
    miner.expect_log("passed the sha256d self-test: plain kernel");
    miner.expect_more("/shares/accepted", 3);
    assert_eq!(rig.text(), before);
    fs::set_permissions(rig.state.path(), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_damaged_file_is_named_and_kept_and_stops_nothing() {
    let (rig, damaged) = (Rig::new(&format!("favour\n{PLAIN}")), "{\"version\": 1, \"results\": [{\"dev");
    rig.write(damaged);
    let miner = rig.start(CARD, ONE_GROUP_SIZE);
    miner.expect_log("passed the sha256d self-test: plain kernel");
    miner.expect_more("/shares/accepted", 3);
    assert_eq!(miner.log().matches("ignoring stored tuning").count(), 1);
    assert!(miner.log().contains("tuning.json cannot be used; move it away") && rig.text() == damaged);
}

#[test]
fn nothing_is_tuned_with_autotune_off_or_on_a_cpu() {
    let rig = Rig::new("");
    let pool = StratumPool::low_difficulty(Sha256d);
    let on_a_cpu = Miner::start(&format!("{ON_OPENCL}{}[gpu]\nmax_load_percent = 20", pool.section()));
    pool.expect_shares(1);
    rig.mine_untuned("[gpu]\nautotune = false\nmax_load_percent = 20");
    assert!(!on_a_cpu.log().contains("is tuning") && rig.text().is_empty());
}

#[test]
fn released_tuning_applies_and_a_card_far_below_its_rate_is_named() {
    let (rig, warning) = (Rig::new(""), "far below its stored rate of 1.000 TH/s");
    rig.write(&file_of(&released_entry("sha256d", 1e12)));
    let miner = rig.start(CARD, "");
    miner.expect_log("passed the sha256d self-test: plain kernel, groups of 32");
    miner.expect_log(warning);
    assert!(!miner.log().contains("is tuning"));

    let mut bench = miner.command();
    rig.driver.install_cards(CARD, bench.env("STATE_DIRECTORY", rig.state.path()));
    let text = text_of(&bench.args(["bench", "-a", "sha256d", "--seconds", "0.1"]).output().unwrap());
    assert!(text.contains("a running reaperd is using opencl:0:0") && text.contains(warning), "{text}");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_factoring_tunes_and_goes_on() {
    let (folder, driver) = (WorkFolder::with(&format!("Factor={ENDLESS}\n")), FaultyDriver::new(""));
    let run = folder.start_with("", |command| driver.install_cards(CARD, command));
    eventually("the compiler", || run.log().contains("is tuning factor for 64 to 80 bits, 1 of"));
    run.expect_log("has tuned factor");
    let log = run.log();
    assert!(log.contains("doubles") && log.contains("integers") && !log.contains("failed"));
    eventually("a self-test of the winner", || run.log().rsplit("has tuned").next().unwrap().contains("passed"));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_probable_prime_test_that_tunes_on_its_way_is_right() {
    let (folder, driver) = (WorkFolder::with(prp::LONG), FaultyDriver::new("count"));
    let run = prp::start(&folder, "", |command| driver.install_cards(CARD, command));
    // The fault slows each launch, so that the test outlasts the compiler.
    run.expect_log("is tuning prp for 1.125K words of integers or 2.25K of doubles, 2 of");
    run.expect_log("has tuned prp for");
    driver.set("");
    eventually("the result", || !prp::results(&folder).is_empty());
    let result = &prp::results(&folder)[0];
    assert!(result["status"] == "P" && result["errors"]["gerbicz"] == 0, "{result}");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_vanity_search_tunes_and_goes_on() {
    let (driver, config) = (FaultyDriver::new(""), "[gpu]\nvanity_pairs = 4\nwork_group_size = 64");
    let run = on_cards(&driver, CARD, &format!("vanity {} -c reaperd.toml --output keys", vanity::ENDLESS), config);
    run.expect_log("has tuned vanity");
    assert!(run.log().contains("centre in registers") && !run.log().contains("failed"));
    eventually("the search", || run.log().rsplit("has tuned").next().unwrap().contains(vanity::PASSED));
}
