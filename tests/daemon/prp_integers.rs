//! Probable-prime tests with integers: on cards without FP64, in turn with doubles, and as the tuner's choice.

use crate::support::{
    driver::{FaultyDriver, output_on_cards},
    eventually,
    factoring::WorkFolder,
    miner::Miner,
    prp::{self, SHORT, SLOWLY, assert_short_is_done, saved_iteration},
};
use serde_json::{Value, json};
use std::fs;

#[test]
fn cards_without_fp64_need_no_setting() {
    for card in ["a770", "rx580-rusticl"] {
        let (folder, driver) = (WorkFolder::with(""), FaultyDriver::new(""));
        let mut run = Miner::spawn("prp 11213", "", |command| {
            driver.install_cards(card, command.env("RUSTICL_ENABLE", "radeonsi").arg("--folder").arg(folder.path("")));
        });
        assert!(run.exit_code() == 0 && run.log().contains("points of integers"), "{card}");
        assert!(!run.log().contains("falling back"), "{card}");
        let result = &prp::results(&folder)[0];
        assert!(result["status"] == "P" && result["errors"]["gerbicz"] == 0 && result["proof"]["power"] == 3);
    }
}

#[test]
fn a_test_that_changes_its_arithmetic_twice_makes_the_same_proof() {
    let folder = WorkFolder::with(SHORT);
    for (arithmetic, is_last) in [("integers", false), ("doubles", false), ("integers", true)] {
        let config = format!("{}prp_arithmetic = '{arithmetic}'", if is_last { "[gpu]\n" } else { SLOWLY });
        let (first, mut run) = (saved_iteration(&folder, 10_007), prp::start(&folder, &config, |_| {}));
        if is_last {
            assert_eq!(run.exit_code(), 0);
        } else {
            // The proof takes a residue every 1,251 iterations, so each part of the test gives it one.
            eventually("a checkpoint", || saved_iteration(&folder, 10_007) > first + 1251);
            run.stop();
        }
        let start = if first > 0 { "resuming M" } else { "starting M" };
        let says_it = |line: &str| line.contains(start) && line.contains(&format!("points of {arithmetic}"));
        assert!(run.log().lines().any(says_it));
    }
    assert_eq!(assert_short_is_done(&folder)["errors"]["gerbicz"], 0);
}

#[test]
fn a_card_whose_compiler_fails_at_integers_falls_back_on_doubles() {
    let driver = FaultyDriver::new("miscompile\n#line 1 \"prp/ntt/wide.cl\"\n#error no integers");
    let folder = WorkFolder::with(SHORT);
    let mut run = prp::start(&folder, "[gpu]\nautotune = false", |command| driver.install_cards("ryzen", command));
    assert!(run.exit_code() == 0 && run.log().contains("falling back to the plain kernel, doubles"));
    assert_short_is_done(&folder);
}

#[test]
fn the_faster_arithmetic_is_found_and_remembered() {
    // This leaves the arithmetic as the only choice.
    let config = "[gpu]\nprp_shape = 'wide'\nprp_line = 4096\nprp_tiles = 'large'\nprp_groups = 8";
    let (_, listing) = output_on_cards("ryzen", "", "devices --json");
    let card = &serde_json::from_str::<Value>(listing.lines().last().unwrap()).unwrap()[0];
    // An earlier release, which had only doubles, has tuned the card.
    let released = json!({"version": 1, "results": [
        {"device": card["name"], "driver": card["driver"], "algorithm": "prp", "hashes_per_second": 1, "prp_shape": "tall"},
    ]});
    for (slow, fast) in [("doubles", "integers"), ("integers", "doubles")] {
        let (driver, state) = (FaultyDriver::new(&format!("weak\n{slow}")), tempfile::tempdir().unwrap());
        fs::write(state.path().join("tuning.json"), released.to_string()).unwrap();
        let log_of = |arguments: &str| {
            let mut run = Miner::spawn(&format!("{arguments} -c reaperd.toml"), config, |command| {
                driver.install_cards("ryzen", command);
                command.env("STATE_DIRECTORY", state.path());
            });
            assert_eq!(run.exit_code(), 0);
            run.log()
        };
        let log = log_of("bench -a prp --exponent 10007 --seconds 0.1");
        let winner = log.lines().find(|line| line.contains("has tuned prp") && line.contains("with 2 variants"));
        assert!(winner.unwrap().contains(&format!("points of {fast}")));

        // The stored choice holds although the card has changed.
        driver.set("");
        let log = log_of("prp 10007");
        assert!(log.contains(&format!("points of {fast}")) && !log.contains(slow) && !log.contains("is tuning"));
    }
}
