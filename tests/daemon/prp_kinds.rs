//! Lucas-Lehmer tests, cofactors, residues of type 4, and a certification that arrives during a test.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    factoring::{ID, WorkFolder},
    prp::{
        BARELY, ENDLESS, SHORT, SLOWLY, Wide, known, modulus, results, run, run_past, saved_iteration, start, vectors,
    },
};
use md5::{Digest, Md5};
use serde_json::Value;
use std::fs;

const ARITHMETICS: [&str; 2] = ["[gpu]\nprp_arithmetic = 'doubles'", "[gpu]\nprp_arithmetic = 'integers'"];
const LUCAS_LEHMER: &str = "DoubleCheck=10007,60,1\n";

/// `work` is the first nine fields.
#[track_caller]
fn assert_checksum(result: &Value, work: &str) {
    let text = |pointer| result.pointer(pointer).unwrap().as_str().unwrap();
    let (version, architecture, time) = (text("/program/version"), text("/os/architecture"), text("/timestamp"));
    let summed = format!("{work};reaperd;{version};;;Linux;{architecture};{time}");
    assert_eq!(text("/checksum/checksum"), format!("{:08X}", crc32fast::hash(summed.as_bytes())), "{summed}");
}

fn check_lucas_lehmer_vectors(largest: u64, config: &str) {
    let vectors = Vec::from_iter(vectors("ll").into_iter().filter(|vector| vector["p"].as_u64() <= Some(largest)));
    let folder =
        WorkFolder::with(&String::from_iter(vectors.iter().map(|vector| format!("Test={ID},{},60,1\n", vector["p"]))));
    let mut run = start(&folder, config, |_| {});
    assert_eq!((run.process.0.wait().unwrap().code(), results(&folder).len()), (Some(0), vectors.len()));
    for (result, vector) in results(&folder).iter().zip(&vectors) {
        assert_eq!(
            ["status", "res64", "exponent"].map(|key| &result[key]),
            ["status", "res64", "p"].map(|key| &vector[key])
        );
        assert_eq!(["worktype", "error-code", "aid"].map(|key| &result[key]), ["LL", "00000000", ID]);
        let (p, shift, length) = (&vector["p"], &result["shift-count"], &result["fft-length"]);
        assert!(Some(0) < shift.as_u64() && shift.as_u64() < p.as_u64());
        assert_checksum(result, &format!("{p};LL;;;{};;{shift};{length};jacobi:0", vector["res64"].as_str().unwrap()));
        let is_announced = run.log().contains(&format!("M{p} IS A PROBABLE PRIME!"));
        assert_eq!([is_announced, folder.path(&format!("M{p}-probable-prime")).exists()], [vector["status"] == "P"; 2]);
    }
}

fn check_cofactor_vectors(largest: u64, config: &str) {
    let vectors =
        Vec::from_iter(vectors("cofactor").into_iter().filter(|vector| vector["p"].as_u64() <= Some(largest)));
    let folder = WorkFolder::with(&String::from_iter(
        vectors.iter().map(|vector| format!("{}\n", vector["line"].as_str().unwrap())),
    ));
    let mut test = start(&folder, config, |_| {});
    assert_eq!((test.process.0.wait().unwrap().code(), results(&folder).len()), (Some(0), vectors.len()));
    assert!(!test.log().contains("PROBABLE PRIME") && !test.log().contains("WARN"));
    assert_eq!(folder.files(), ["proof", "reaperd.lock", "results.txt", "worktodo.txt"]);
    for (result, vector) in results(&folder).iter().zip(&vectors) {
        let (p, factors) = (&vector["p"], vector["line"].as_str().unwrap().split('"').nth(1).unwrap());
        assert_eq!(["status", "res64"].map(|key| &result[key]), ["status", "res64"].map(|key| &vector[key]));
        assert!(result["residue-type"] == 5 && result["known-factors"] == Value::from_iter(factors.split(',')));
        let ([res64, res2048], length) =
            (["res64", "res2048"].map(|key| result[key].as_str().unwrap()), &result["fft-length"]);
        assert_checksum(result, &format!("{p};PRP;;{factors};{res64};{res2048};0_3_5;{length};gerbicz:0"));

        let path = format!("proof/{p}-{}-{:08X}.proof", result["proof"]["power"], crc32fast::hash(factors.as_bytes()));
        let (proof, number) = (fs::read(folder.path(&path)).unwrap(), format!("M{p}/{}", factors.replace(',', "/")));
        assert!(String::from_utf8_lossy(&proof).contains(&format!("\nNUMBER={number}\n")));
        assert_eq!(result["proof"]["md5"], hex::encode(Md5::digest(proof)));
        let [printed, log] = run(&folder, &format!("verify-proof {path}"));
        let verdict = if vector["status"] == "P" { "a probable prime" } else { "composite" };
        assert!(printed.trim() == res64 && log.contains(&format!("{number} is {verdict}")), "{log}");
    }
}

#[test]
fn lucas_lehmer_tests_give_the_known_results_with_both_transforms() {
    ARITHMETICS.into_iter().for_each(|config| check_lucas_lehmer_vectors(11_213, config));
}

#[test]
fn cofactors_give_the_known_results_with_both_transforms_and_raise_no_alarm() {
    ARITHMETICS.into_iter().for_each(|config| check_cofactor_vectors(10_169, config));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_vector_passes_with_both_transforms() {
    for config in ARITHMETICS {
        check_lucas_lehmer_vectors(u64::MAX, config);
        check_cofactor_vectors(u64::MAX, config);
    }
}

#[test]
fn the_ll_command_prints_its_result_with_the_user_and_the_computer() {
    let folder = WorkFolder::with("");
    let [printed, _] = run(&folder, "ll M10007 --folder . --user login --computer büro");
    let result: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(["user", "computer"].map(|key| &result[key]), ["login", "büro"]);
    assert!(result["res64"] == known("ll", 10_007)["res64"] && results(&folder) == [result]);
}

/// Stops a test, and puts this number in the place of its latest residue, with a right checksum.
fn with_planted_error(number: u32) -> WorkFolder {
    let folder = WorkFolder::with(LUCAS_LEHMER);
    let (mut run, path) = (start(&folder, SLOWLY, |_| {}), folder.path("M10007.ll/checkpoint"));
    eventually("a checked state", || folder.path("M10007.ll/checked.old").exists());
    run.stop();
    let mut bytes = fs::read(&path).unwrap();
    bytes.truncate(bytes.len() - 1251 - 4);
    bytes.extend(&Wide::from(number).as_le_bytes()[..1251]);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    fs::write(path, bytes).unwrap();
    folder
}

/// The symbol of 6^2 - 4 is 1, and that of 3^2 - 4 is -1, as it should be.
#[test]
fn an_error_is_undone_if_the_jacobi_check_sees_it_and_otherwise_changes_the_result() {
    for (number, is_caught) in [(6, true), (3, false)] {
        let folder = with_planted_error(number);
        let mut run = start(&folder, "", |_| {});
        assert_eq!((run.exit_code(), run.log().contains("failed the Jacobi check")), (0, is_caught));
        assert!(!run.log().contains("going back to iteration 0"));
        let result = &results(&folder)[0];
        assert_eq!(result["res64"] == known("ll", 10_007)["res64"], is_caught);
        assert_eq!(result["errors"]["jacobi"], u32::from(is_caught));
        assert_eq!(result["error-code"], if is_caught { "00000010" } else { "00000000" });
    }
}

#[test]
fn a_device_that_gives_zeros_finds_no_prime() {
    let (folder, driver) = (WorkFolder::with(LUCAS_LEHMER), FaultyDriver::new(""));
    let mut run = start(&folder, SLOWLY, |command| driver.install_with_doubles(command));
    eventually("a checkpoint", || folder.path("M10007.ll/checkpoint.old").exists());
    driver.set("zeros");
    run.expect_log("the number has become zero");
    assert_eq!((run.exit_code(), results(&folder).len()), (1, 0));
}

#[test]
fn a_test_that_is_changed_to_type_4_goes_on_and_reports_the_residue_before_the_last() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 1000);
    folder.write("worktodo.txt", "PRPDC=1,2,10007,-1,60,0,3,4\n");
    let mut run = start(&folder, "", |_| {});
    assert!(run.exit_code() == 0 && run.log().contains("resuming the type 4 test of M10007"));
    let wanted = format!("{:0512x}", Wide::from(3).pow_mod(Wide::ONE << 10_006, modulus()) % (Wide::ONE << 2048));
    let result = &results(&folder)[0];
    assert_eq!(["status", "res64", "res2048"].map(|key| &result[key]), ["C", &wanted[496..], &wanted]);
    assert!(result["residue-type"] == 4 && result["proof"]["md5"] == known("proofs", 10_007)["md5"]);
    assert_checksum(result, &format!("10007;PRP;;;{};{wanted};0_3_4;512;gerbicz:0", &wanted[496..]));
}

#[test]
fn a_command_never_takes_a_cofactors_result_for_its_own() {
    let folder = WorkFolder::with(known("cofactor", 10_169)["line"].as_str().unwrap());
    folder.write("results.txt.lck", "");
    start(&folder, "", |_| {}).expect_log("waiting for");
    fs::remove_file(folder.path("results.txt.lck")).unwrap();
    let [printed, _] = run(&folder, "prp 10169 --folder .");
    assert!(printed.starts_with(r#"{"status":"C""#), "{printed}");
    assert_eq!(Vec::from_iter(results(&folder).iter().map(|result| result["residue-type"].clone())), [5, 1]);
}

#[test]
fn a_certification_interrupts_a_test_which_then_goes_on() {
    let folder = WorkFolder::with(ENDLESS);
    let run = start(&folder, BARELY, |_| {});
    eventually("a checkpoint", || saved_iteration(&folder, 100_003) > 0);
    let number = Wide::from(3).pow_mod(Wide::ONE << 100, modulus());
    fs::write(folder.path("M10007.cert"), &number.as_le_bytes()[..1251]).unwrap();
    // The first has no start value, and must interrupt nothing.
    folder.write("worktodo-0.txt", &format!("Cert={ID},1,2,10009,-1,5\nCert={ID},1,2,10007,-1,500\n"));
    run.expect_log("resuming M100003 at iteration ");
    assert_eq!(folder.results_in("results-0.txt")[0]["sha3-hash"], known("cert", 10_007)["sha3-hash"]);
    assert_eq!((run.log().matches("interrupts the test").count(), results(&folder).len()), (1, 0));
}
