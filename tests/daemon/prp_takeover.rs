//! Tests that PRPLL began. The files are made here, in its format.

use crate::support::{
    factoring::WorkFolder,
    output_of,
    prp::{SHORT, Wide, assert_right, known, modulus, results, start},
};
use std::{fs, os::unix::fs::symlink, process::Command};

const BLOCK: u32 = 1000;
/// Those of power 3 that the test has passed.
const PROOF_POINTS: [u32; 5] = [1251, 2502, 3753, 5004, 6255];

fn write(folder: &WorkFolder, name: &str, header: &str, number: Wide) {
    let words = &number.as_le_bytes()[..1252];
    fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    fs::write(folder.path(name), [header.as_bytes(), &crc32fast::hash(words).to_le_bytes(), words].concat()).unwrap();
}

/// A test at iteration 7,000, with an earlier checkpoint at 6,000. A bit flips at `error_at`.
fn begun_by_prpll(error_at: u32) -> WorkFolder {
    let (folder, mut residue, mut product) = (WorkFolder::with(SHORT), Wide::from(3), Wide::ONE);
    for k in 1..=7000 {
        if k % BLOCK == 1 {
            product = product.mul_mod(residue, modulus());
        }
        residue = residue.mul_mod(residue, modulus()) ^ Wide::from(k == error_at);
        let header = format!(
            "OWL PRP 13 N=1*2^10007-1 k={k} block={BLOCK} res64={:016x} err=2 time=1.5\n",
            residue.as_limbs()[0]
        );
        match k {
            6000 => write(&folder, "10007/10007-000006000.prp", &header, product),
            7000 => write(&folder, "10007/10007-unverified.prp", &header, product),
            _ if PROOF_POINTS.contains(&k) => write(&folder, &format!("10007/proof/{k}"), "", residue),
            _ => {}
        }
    }
    folder
}

/// Finishes the test, which must leave PRPLL's files as they were. Returns the log.
fn finish(folder: &WorkFolder) -> String {
    let listing = "find *10007/ -type f -printf '%p %T@ %m ' -exec md5sum {} ';' | sort";
    let files = || output_of(Command::new("sh").args(["-c", listing]).current_dir(folder.path("")));
    let (before, mut run) = (files(), start(folder, "", |_| {}));
    assert_eq!((run.exit_code(), files()), (0, before));
    run.log()
}

#[test]
fn a_test_goes_on_from_the_newest_checkpoint_and_its_residues_make_the_proof() {
    let folder = begun_by_prpll(0);
    let log = finish(&folder);
    assert!(log.contains("resuming M10007 at iteration 7000 ") && !log.contains("recomputing"), "{log}");
    assert_right(&folder, &results(&folder)[0]);
    assert_eq!(results(&folder)[0]["errors"]["gerbicz"], 2);
}

#[test]
fn residues_that_cannot_be_linked_are_copied() {
    let (folder, other_disk) = (begun_by_prpll(0), tempfile::tempdir_in("/dev/shm").unwrap());
    output_of(Command::new("mv").arg(folder.path("10007")).arg(other_disk.path()));
    symlink(other_disk.path().join("10007"), folder.path("10007")).unwrap();
    let log = finish(&folder);
    assert!(log.contains("resuming M10007 at iteration 7000 ") && !log.contains("recomputing"), "{log}");
    assert_right(&folder, &results(&folder)[0]);
}

#[test]
fn a_checkpoint_and_a_residue_after_an_error_are_not_taken() {
    let folder = begun_by_prpll(6100);
    let log = finish(&folder);
    assert!(log.contains("10007-unverified.prp cannot be taken over: it fails the Gerbicz check"), "{log}");
    assert!(log.contains("resuming M10007 at iteration 6000 "), "{log}");
    assert_right(&folder, &results(&folder)[0]);
}

#[test]
fn a_wrong_a_damaged_and_a_missing_residue_are_recomputed() {
    let folder = begun_by_prpll(0);
    write(&folder, "10007/proof/1251", "", Wide::from(5));
    folder.write("10007/proof/3753", "rubbish");
    fs::remove_file(folder.path("10007/proof/6255")).unwrap();
    let log = finish(&folder);
    assert!(log.matches("recomputing").count() == 3 && log.contains("resuming M10007 at iteration 7000 "), "{log}");
    assert_right(&folder, &results(&folder)[0]);
}

#[test]
fn a_test_without_residues_is_not_begun_again_for_a_proof() {
    let folder = begun_by_prpll(0);
    fs::remove_dir_all(folder.path("10007/proof")).unwrap();
    let log = finish(&folder);
    assert!(log.contains("will have no proof") && log.contains("resuming M10007 at iteration 7000 "), "{log}");
    assert_eq!(results(&folder)[0]["res64"], known("prp", 10_007)["final"]["res64"]);
}

#[test]
fn a_lucas_lehmer_test_goes_on_without_a_shift_from_the_newest_checkpoint_that_passes() {
    let folder = WorkFolder::with("DoubleCheck=10007,60,1\n");
    let right = (0..2000).fold(Wide::from(4), |residue, _| residue.mul_mod(residue, modulus()) - Wide::from(2));
    for (k, number) in [(2000, right), (3000, Wide::from(6))] {
        write(
            &folder,
            &format!("ll-10007/10007-{k:09}.ll"),
            &format!("OWL LL 13 N=1*2^10007-1 k={k} time=1.5\n"),
            number,
        );
    }
    folder.write("ll-10007/10007-000004000.ll", "OWL LL 14\n");
    write(&folder, "ll-10007/10007-000002500.ll", "OWL LL 13 N=1*2^10007-1 k=2400 time=1.5\n", right);
    let log = finish(&folder);
    for words in
        ["does not start with", "another iteration than its name", "it fails the Jacobi check", "at iteration 2000 "]
    {
        assert!(log.contains(words), "{log}");
    }
    let result = &results(&folder)[0];
    assert!(result["res64"] == known("ll", 10_007)["res64"] && result["shift-count"] == 0);
}
