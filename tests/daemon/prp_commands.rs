//! Single probable-prime tests, their proofs, and `bench`, `tune` and `selftest`.

use crate::support::{
    driver::FaultyDriver,
    factoring::WorkFolder,
    prp::{Wide, assert_right, command, known, modulus, outcome, run},
};
use serde_json::Value;
use std::fs;

#[test]
fn a_test_prints_one_line_and_its_proof_verifies_until_a_bit_is_flipped() {
    let folder = WorkFolder::with("");
    let [printed, _] = run(&folder, "prp M10007 --folder .");
    assert_right(&folder, &serde_json::from_str(&printed).unwrap());
    assert_eq!(printed.lines().count(), 1);
    assert!(folder.read("results.txt") == printed && !folder.path("M10007.prp").exists());
    let [printed, log] = run(&folder, "verify-proof proof/10007-3.proof");
    assert_eq!(printed, "81fda3e5f3d030ef\n");
    assert!(log.contains("the proof is valid: M10007 is composite"), "{log}");

    let proof = fs::read(folder.path("proof/10007-3.proof")).unwrap();
    for residue in 0..4 {
        let mut flipped = proof.clone();
        flipped[proof.len() - 1251 * residue - 600] ^= 4;
        fs::write(folder.path("flipped"), flipped).unwrap();
        let (status, printed, log) = outcome(&mut command(&folder, "verify-proof flipped"));
        assert!(status == 1 && printed.is_empty() && log.contains("the proof is wrong"), "{log}");
    }
}

/// With one halving, the middle is an iteration of the test whatever the hash is, so this proof holds but for its sign.
#[test]
fn a_proof_of_the_negated_result_is_refused() {
    let folder = WorkFolder::with("");
    run(&folder, "prp 10007 --folder . --proof-power 1");
    let mut proof = fs::read(folder.path("proof/10007-1.proof")).unwrap();
    let end = proof.len() - 1251;
    proof[end - 1251..end].iter_mut().for_each(|byte| *byte ^= 0xff);
    proof[end - 1] &= 0x7f;
    fs::write(folder.path("negated"), proof).unwrap();
    let (status, _, log) = outcome(&mut command(&folder, "verify-proof negated"));
    assert!(status == 1 && log.contains("the wrong sign"), "{log}");
}

/// M10007 is 240169 times a cofactor. Modulo the cofactor, this middle is zero and any claim holds. Its multiplier was
/// found by trying each one until the claim held modulo 240169 too.
#[test]
fn a_proof_whose_middle_shares_a_factor_with_the_number_is_refused() {
    let cofactor = ((Wide::ONE << 10_007) - Wide::ONE) / Wide::from(240_169);
    let bytes = |number: Wide| number.as_le_bytes()[..1251].to_vec();
    let header = b"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=1\nNUMBER=M10007\n".to_vec();
    let folder = WorkFolder::with("");
    fs::write(folder.path("forged"), [header, bytes(Wide::from(9)), bytes(cofactor * Wide::from(40_124))].concat())
        .unwrap();
    let (status, printed, log) = outcome(&mut command(&folder, "verify-proof forged"));
    assert!(status == 1 && printed.is_empty() && log.contains("shares a factor with M10007"), "{log}");
}

#[test]
fn a_single_test_answers_a_line_that_asks_for_it_and_keeps_its_result_if_printing_fails() {
    let id = "0123456789ABCDEF0123456789ABCDEF";
    let folder = WorkFolder::with(&format!("PRP=10009\nPRP={id},1,2,10007,-1\n"));
    let (status, _, log) =
        outcome(command(&folder, "prp 10007 --folder .").stdout(fs::File::create("/dev/full").unwrap()));
    assert!(status == 1 && log.contains("the result is saved in ./results.txt"), "{log}");
    let [printed, _] = run(&folder, "prp 10007 --folder .");
    assert!(folder.read("results.txt") == printed && printed.contains(id));
    assert_eq!(folder.read("worktodo.txt"), "PRP=10009\n");
}

#[test]
fn a_probable_prime_is_announced_and_its_files_are_kept() {
    let folder = WorkFolder::with("");
    let [printed, log] = run(&folder, "prp 11213 --folder . --proof-power 6");
    assert_right(&folder, &serde_json::from_str(&printed).unwrap());
    assert!(log.contains("WARN  M11213 IS A PROBABLE PRIME!") && log.contains("kept in ./M11213-probable-prime"));
    assert!(run(&folder, "verify-proof proof/11213-6.proof")[1].contains("valid: M11213 is a probable prime"));
    let kept = |name: &str| fs::read(folder.path("M11213-probable-prime").join(name)).unwrap();
    assert_eq!(kept("proof"), fs::read(folder.path("proof/11213-6.proof")).unwrap());
    assert!(
        String::from_utf8_lossy(&kept("checkpoint")).contains(r#"\"status\":\"P\""#) && kept("step-5607").len() == 1410
    );
}

#[test]
fn steps_prints_only_the_res64_and_a_power_of_0_makes_no_proof() {
    let folder = WorkFolder::with("");
    for (steps, res64) in [(0, "0000000000000003"), (1, "0000000000000009"), (1000, "00daa82abf1895cf")] {
        assert_eq!(run(&folder, &format!("prp 10007 --steps {steps}"))[0], format!("{res64}\n"));
    }
    assert!(!folder.path("state").exists());
    let result: Value = serde_json::from_str(&run(&folder, "prp 10007 --proof-power 0")[0]).unwrap();
    assert!(result["res64"] == "81fda3e5f3d030ef" && result.get("proof").is_none());
}

/// The start is the number at iteration 100 of the test.
#[test]
fn a_certification_gives_the_known_hash_and_comes_before_the_tests() {
    let start = (0..100).fold(Wide::from(3), |number, _| number.mul_mod(number, modulus()));
    let id = "0123456789ABCDEF0123456789ABCDEF";
    let folder = WorkFolder::with(&format!("PRP=10007\nCert={id},1,2,10007,-1,500\nCert={id},1,2,10009,-1,5\n"));
    fs::write(folder.path("M10007.cert"), &start.as_le_bytes()[..1251]).unwrap();
    let (status, _, log) = outcome(&mut command(&folder, "prp --folder ."));
    assert!(status == 1 && log.contains("cannot start from ./M10009.cert"), "{log}");

    let [cert, test] = &folder.results_in("results.txt")[..] else { panic!("{log}") };
    assert_eq!([&cert["sha3-hash"], &cert["aid"]], [&known("cert", 10_007)["sha3-hash"], &id.into()]);
    assert!(cert["worktype"] == "Cert" && cert["squarings"] == 500 && cert.get("status").is_none());
    assert_right(&folder, test);
    assert_eq!(folder.read("worktodo.txt"), format!("Cert={id},1,2,10009,-1,5\n"));
}

#[test]
fn bad_input_and_an_unsuited_device_are_named() {
    let folder = WorkFolder::with("");
    for (arguments, due, cause) in [
        ("prp 77936867", 2, "it is 1447 * 53861"),
        ("prp 9973 --steps 5", 2, "out of range"),
        ("prp 10007 --proof-power 10", 2, "at most 9"),
        ("prp 10007 -d cpu", 2, "needs an OpenCL device"),
        ("bench -a prp --bits 70", 2, "--bits"),
        ("prp --folder nowhere", 1, "nowhere is not a folder"),
        ("verify-proof worktodo.txt", 1, "does not start with \"PRP PROOF\""),
    ] {
        let (status, _, log) = outcome(&mut command(&folder, arguments));
        assert!(status == due && log.contains(cause), "{log}");
    }
    let driver = FaultyDriver::new("small");
    for arguments in ["prp 136279841", "prp 136279841 --steps 5", "bench -a prp"] {
        for has_doubles in [false, true] {
            let mut command = command(&folder, arguments);
            if has_doubles {
                driver.install_with_doubles(&mut command)
            } else {
                driver.install(&mut command)
            }
            let (status, _, log) = outcome(&mut command);
            assert!(status == 1 && log.contains("of the device's memory"), "{log}");
        }
    }
}

fn bench(folder: &WorkFolder, exponent: u32) -> Value {
    serde_json::from_str(&run(folder, &format!("bench -a prp --seconds 0.2 --json --exponent {exponent}"))[0]).unwrap()
}

#[test]
fn bench_and_selftest_know_it() {
    let folder = WorkFolder::with("");
    let report = bench(&folder, 10_007);
    let [pace, steps, seconds] =
        ["microseconds_per_step", "steps", "seconds"].map(|field| report[field].as_f64().unwrap());
    assert!((pace * steps / seconds / 1e6 - 1.0).abs() < 1e-9 && report["fft_length"] == 512);
    assert_eq!(report["arithmetic"], "doubles");
    assert!(run(&folder, "selftest -a prp")[0].contains("  ok      prp, plain kernel, doubles, wide"));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_tune_stores_a_kernel_that_bench_then_uses() {
    let folder = WorkFolder::with("");
    let [tuned, _] = run(&folder, "tune -a prp --seconds 0.05");
    let best = tuned.lines().find(|line| line.starts_with("  best: ")).unwrap();
    assert!(best.contains(&format!("({})", bench(&folder, 44_497)["variant"].as_str().unwrap())), "{tuned}");
}
