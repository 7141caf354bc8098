//! `reaperd vanity` and `reaperd vanity-key`, as their users see them.

use crate::support::{
    driver::FaultyDriver,
    miner::Miner,
    output_of, text_of, utf16,
    vanity::{ENDLESS, Home, PASSED, assert_a_wallet_imports, entries},
};
use serde_json::Value;
use std::{collections::BTreeSet, fs};

#[test]
fn a_key_of_each_kind_imports_into_another_wallet_with_the_same_address() {
    import_each_kind("cpu");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_key_of_each_kind_from_a_kernel_imports_too() {
    import_each_kind("opencl:0:0");
}

fn import_each_kind(device: &str) {
    for (arguments, starts) in [
        ("1Ab 3Cd bc1qxy", &[("1Ab", "p2pkh:[KL]"), ("3Cd", "p2wpkh-p2sh:[KL]"), ("bc1qxy", "p2wpkh:[KL]")][..]),
        ("1Ab --uncompressed", &[("1Ab", "p2pkh:[5]")]),
    ] {
        let mut found = entries(&Home::new().run(&format!("vanity {arguments} -d {device}"))[0]);
        found.sort_by(|one, other| one.address.cmp(&other.address));
        assert_eq!(found.len(), starts.len());
        for (entry, (address, wif)) in found.iter().zip(starts) {
            let (label, letters) = wif.split_once('[').unwrap();
            assert!(entry.address.starts_with(address), "{entry:?}");
            assert!(letters.contains(&entry.wif.strip_prefix(label).unwrap()[..1]), "{entry:?}");
        }
        assert_a_wallet_imports(&found);
    }
}

#[test]
fn lists_patterns_and_case_blind_prefixes_each_get_their_count() {
    search_for_a_list("cpu");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_lists_patterns_and_case_blind_prefixes_each_get_their_count_from_two_devices() {
    search_for_a_list("cpu,opencl:0:0");
}

fn search_for_a_list(devices: &str) {
    let home = Home::new();
    fs::write(home.path("list"), utf16("# wanted\r\n1cab\r\n\r\n 1*xy \r\n1CAB\r\nBC1Q?7\r\n1????????z\r\n3*a?"))
        .unwrap();
    let [found, _] = home.run(&format!("vanity 1d --input list --ignore-case --count 20 --json -d {devices}"));
    let found = Vec::from_iter(found.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(found.len(), 6 * 20);
    type Matches = fn(&str) -> bool;
    let wanted: [(_, _, Matches); 6] = [
        ("1d", "p2pkh", |address| address.starts_with("1d")),
        ("1cab", "p2pkh", |address| address.starts_with("1cab")),
        ("1*xy", "p2pkh", |address| address.ends_with("xy")),
        ("bc1q?7", "p2wpkh", |address| &address[5..6] == "7"),
        ("1????????z", "p2pkh", |address| &address[9..10] == "z"),
        ("3*a?", "p2wpkh-p2sh", |address| &address[32..33] == "a"),
    ];
    for (prefix, kind, matches) in wanted {
        let own = found.iter().filter(|result| result["prefix"] == prefix && result["kind"] == kind);
        let addresses = BTreeSet::from_iter(own.map(|result| result["address"].as_str().unwrap()));
        assert!(addresses.len() == 20 && addresses.iter().all(|address| matches(&address.to_lowercase())), "{prefix}");
    }
    let spellings = found.iter().filter(|result| result["prefix"] == "1cab");
    assert!(BTreeSet::from_iter(spellings.map(|result| &result["address"].as_str().unwrap()[..4])).len() > 1);
}

#[test]
fn a_split_search_gives_a_key_that_only_its_owner_can_finish_and_only_once() {
    split_search(&[("1Ab", "opencl:0:0"), ("3Cd", "cpu"), ("bc1qxy", "cpu"), ("1Ab --uncompressed", "cpu")]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_split_search_works_with_the_devices_swapped() {
    split_search(&[("1Ab", "cpu"), ("3Cd", "opencl:0:0")]);
}

fn split_search(cases: &[(&str, &str)]) {
    for (prefix, device) in cases {
        let home = Home::new();
        let [printed, _] = home.run("vanity-key new --output owner");
        let public = printed.strip_prefix("Pub  : ").unwrap().trim_end();
        let search = format!("vanity {prefix} --public-key {public} -d {device}");
        let [partial, _] = home.run(&search);
        let [address, wif] = Vec::from_iter(partial.lines())[..] else { panic!("{partial}") };
        let wif = wif.strip_prefix("PartialPriv: ").unwrap();
        fs::write(home.path("partial"), &partial).unwrap();

        let found = entries(&home.run("vanity-key combine owner partial")[0]);
        assert_eq!(format!("PubAddress: {}", found[0].address), address);
        assert!(found[0].address.starts_with(&prefix[..3]) && !found[0].wif.ends_with(wif));
        assert_a_wallet_imports(&found);
        let again = output_of(
            home.command("vanity-key combine owner --json").stdin(fs::File::open(home.path("partial")).unwrap()),
        );
        let again: Value = serde_json::from_str(&again).unwrap();
        assert!(again["hex"] == found[0].hex && again["descriptor"] == found[0].descriptor);

        home.run(&format!("{search} --json --output second"));
        assert!(home.refusal(2, "vanity-key combine owner second").contains("has already made"));
        assert!(home.refusal(2, "vanity-key new --output owner").contains("is not empty"));
        fs::write(home.path("other"), &home.run("vanity-key new --json")[0]).unwrap();
        assert!(home.refusal(2, "vanity-key combine other second").contains("the two keys do not give"));
        fs::write(home.path("both"), partial.clone() + &home.read("second")).unwrap();
        assert!(home.refusal(2, "vanity-key combine other both").contains("more than one address"));
        assert!(home.refusal(2, "vanity-key combine second other").contains("the owner's file comes first"));
        assert!(home.refusal(2, &format!("{search} --count 2")).contains("one prefix and gives one result"));
    }
}

#[test]
fn an_estimate_has_the_exact_odds_and_makes_no_key() {
    let home = Home::new();
    let [words, _] = home.run("vanity 1Love --estimate -d cpu -t 1");
    assert!(words.starts_with("odds  1Love has odds of 1 in 4,476,342.78\nrate ") && words.contains("50% within "));
    let estimate: Value =
        serde_json::from_str(&home.run("vanity 1Q 1Reaperd1234567 --estimate --json -d cpu -t 1")[0]).unwrap();
    let [difficulty, rate, seconds] =
        ["difficulty", "keys_per_second", "seconds_to_even_odds"].map(|key| estimate[key].as_f64().unwrap());
    assert_eq!(format!("{difficulty:.2} {:.3}", seconds * rate / difficulty), "65.70 0.693");
    assert_eq!(estimate["hardest"]["prefix"], "1Reaperd1234567");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let home = Home::new();
    fs::write(home.path("wide"), b"1\0A\0").unwrap();
    for (arguments, cause) in [
        ("1L0ve", r#"character 3 of "1L0ve" is "0""#),
        ("3z", "run only from 31h1vY"),
        ("1A 1Reaperd1234567", "1Reaperd1234567 has odds of 1 in 1.1378e26, and would take any machine over a century"),
        ("1Reaperd1234 -d cpu -t 1", "1Reaperd1234 has odds of 1 in 5.8314e20, so at "),
        (&format!("1A --public-key 02{:064x}", 5), "does not lie on the curve"),
        ("--input missing", "cannot read missing"),
        ("--input wide", "save it as UTF-8"),
        ("1A --seed 1", "unexpected argument"),
    ] {
        let refusal = home.refusal(2, &format!("vanity {arguments}"));
        assert!(refusal.contains(cause), "{refusal}");
    }
    let output = home.command("vanity 1A 1Reaperd1234 -d cpu -t 1").output().unwrap();
    assert!(text_of(&output).contains("ERROR 1Reaperd1234 has odds of 1 in 5.8314e20"), "{}", text_of(&output));
    assert_eq!((output.status.code(), entries(str::from_utf8(&output.stdout).unwrap()).len()), (Some(2), 1));
}

#[test]
fn without_opencl_the_cpu_searches_and_says_so() {
    let (home, driver) = (Home::new(), FaultyDriver::new("absent"));
    let run = |arguments| {
        let mut command = home.command(arguments);
        driver.install(&mut command);
        command.output().unwrap()
    };
    let output = run("vanity 1Ab");
    assert!(output.status.success() && text_of(&output).contains("no GPU was found, so the search runs on the CPU"));
    assert_eq!(run("vanity 1Ab --device gpu").status.code(), Some(1));
}

#[test]
fn progress_is_shown_and_a_stop_before_the_end_fails() {
    let mut run = Miner::command_line(&format!("vanity {ENDLESS} -d cpu -t 1 --output keys"));
    run.expect_log(PASSED);
    run.expect_log("% chance so far, even odds in ");
    run.signal(libc::SIGINT);
    assert_eq!(run.exit_code(), 1);
    assert!(run.log().contains("key/s, 0.0") && run.log().contains("stopped before the end: found 0 in "));
}

#[test]
fn bench_and_selftest_know_the_search() {
    let home = Home::new();
    for device in ["cpu", "opencl:0:0"] {
        let [report, _] = home.run(&format!("bench -a vanity -d {device} --prefixes 1000 --seconds 0.2 --json"));
        let report: Value = serde_json::from_str(&report).unwrap();
        assert!(report["keys_per_second"].as_f64() > Some(0.0) && report["launches_checked"].as_u64() > Some(0));
        assert_eq!(report["prefixes"], 1000);
    }
    assert_eq!(home.run("selftest --long -a vanity -d cpu")[0].matches("  ok      vanity, ").count(), 7);
    assert!(home.refusal(2, "bench -a scrypt --prefixes 2").contains("--prefixes goes with --algorithm vanity"));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_tune_stores_a_kernel_that_the_search_then_uses() {
    let home = Home::new();
    let [tuned, _] = home.run("tune -a vanity -d opencl:0:0 --seconds 0.05");
    assert!(tuned.contains("best: ") && !tuned.contains("failed"), "{tuned}");
    let mut stored: Value = serde_json::from_str(&home.read("state/tuning.json")).unwrap();
    stored["results"][0]["vanity_pairs"] = 128.into();
    fs::write(home.path("state/tuning.json"), stored.to_string()).unwrap();
    assert!(home.run("vanity 1A -d opencl:0:0")[1].contains("128 pairs for each inversion"));
}
