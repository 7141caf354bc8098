//! Checkpoints, the numbers for a proof, and the form of a proof's file.

use super::default_options;
use crate::{
    mersenne::{
        arith::{
            ibdwt::{Arithmetic, Plan},
            residue::{HostMemoryError, Residue},
        },
        prp::{
            Assignment, Kind, Proof, ResidueType,
            active::ActivePrp,
            checkpoint::{self, Checkpoint, Record, with_crc},
            gerbicz::State,
            proof::proof_points,
            proof_residues::{ProofResidues, Unreadable, stored_power},
        },
        queue::{ActiveAssignment, AssignmentLock},
    },
    testing::seeded,
};
use proptest::prelude::*;
use std::{fs, path::Path};

const TEST: Assignment = Assignment { exponent: 10_007, kind: Kind::Prp(ResidueType::One) };
/// Version 1, which every later release must read.
const HEAD: &str = r#"{"version":1,"exponent":10007,"squarings":null,"step":700,"start":null,"errors":2,"least_length":768,"proof_power":3,"refuted":false,"outcome":null,"result":null,"reported":false}"#;

fn state(iteration: u32) -> State {
    State { iteration, residue: Residue::random(TEST.exponent, iteration.into()) }
}

fn stored(head: &str) -> Vec<u8> {
    with_crc(&[head.as_bytes(), b"\n", state(700).residue.bytes()])
}

fn lock(home: &Path) -> Option<AssignmentLock> {
    AssignmentLock::take(home, &ActivePrp::file_name(&TEST)).unwrap()
}

fn open(home: &Path) -> anyhow::Result<ActivePrp> {
    ActivePrp::load(home, TEST, lock(home).unwrap(), None)
}

#[test]
fn a_checkpoint_has_the_form_of_version_1() {
    let record = Record { errors: 2, min_length: 768, proof_power: 3, ..Record::default() };
    assert_eq!(checkpoint::encode(&TEST, &state(700), &record).unwrap(), stored(HEAD));
    assert_eq!(
        checkpoint::decode(&TEST, &stored(HEAD)).unwrap(),
        Checkpoint { assignment: TEST, state: state(700), record }
    );
    for (right, wrong) in [(":700", ":10008"), ("power\":3", "power\":40"), ("10007", "10009")] {
        assert!(checkpoint::decode(&TEST, &stored(&HEAD.replace(right, wrong))).is_err(), "{wrong}");
    }
}

#[test]
fn a_checkpoint_keeps_the_least_length_of_each_arithmetic_apart() {
    let mut record = checkpoint::decode(&TEST, &stored(HEAD)).unwrap().record;
    let first = Plan::at_least(TEST.exponent, record.min_lengths(), 0, default_options()).unwrap().lengths;
    assert_eq!(Arithmetic::ALL.map(|arithmetic| first[arithmetic]), [512, 768]);
    let mut longer = first;
    longer[Arithmetic::Integers] = 576;
    record.keep_longer(first, longer);
    let bytes = checkpoint::encode(&TEST, &state(700), &record).unwrap();
    assert_eq!(bytes, stored(&HEAD.replace("768,", "768,\"least_ntt_length\":576,")));
    assert_eq!(checkpoint::decode(&TEST, &bytes).unwrap().record.min_lengths(), longer);
}

#[test]
fn a_number_that_has_changed_in_memory_is_never_saved() {
    let mut state = state(700);
    state.residue.corrupt();
    assert!(checkpoint::encode(&TEST, &state, &Record::default()).unwrap_err().is::<HostMemoryError>());
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_checkpoint_with_a_flipped_bit_or_a_lost_end_is_refused(place: prop::sample::Index, bit in 0..8) {
        let mut bytes = stored(HEAD);
        let place = place.index(bytes.len());
        prop_assert!(checkpoint::decode(&TEST, &bytes[..place]).is_err());
        bytes[place] ^= 1u8 << bit;
        prop_assert!(checkpoint::decode(&TEST, &bytes).is_err());
    }
}

#[test]
fn each_damaged_checkpoint_gives_way_to_an_older_one_and_a_later_version_is_left_alone() {
    let home = tempfile::tempdir().unwrap();
    let mut active = open(home.path()).unwrap();
    for iteration in 1..=4 {
        active.state = state(iteration);
        active.save().unwrap();
    }
    let folder = active.folder.clone();
    assert!(lock(home.path()).is_none());
    drop(active);
    for (name, iteration) in [("checkpoint", 3), ("checkpoint.old", 2), ("checkpoint.older", 0)] {
        fs::write(folder.join(name), "rubbish").unwrap();
        assert_eq!(open(home.path()).unwrap().state.iteration, iteration);
        assert_eq!(fs::read(folder.join(format!("{name}.damaged"))).unwrap(), b"rubbish");
    }
    let later = stored(&HEAD.replace("version\":1", "version\":2"));
    fs::write(folder.join("checkpoint"), &later).unwrap();
    assert!(format!("{:#}", open(home.path()).err().unwrap()).contains("its version is 2"));
    assert_eq!(fs::read(folder.join("checkpoint")).unwrap(), later);
}

#[test]
fn the_power_comes_down_only_to_what_the_disk_holds() {
    let folder = tempfile::tempdir().unwrap();
    let fitted = |power, kept_power, iteration, free: u64| {
        let mut residues = ProofResidues::new(folder.path().into(), TEST.exponent, power);
        residues.fit_to_disk(iteration, kept_power, || free);
        residues
    };
    // Power 3 takes 7 numbers, 4 checkpoints and a proof.
    assert_eq!([18_907, 18_906, 5000].map(|free| fitted(6, 6, 0, free).power), [3, 2, 0]);
    assert_eq!(stored_power(folder.path(), TEST.exponent), None);

    let (mut residues, file) =
        (fitted(4, 4, 0, u64::MAX), |iteration: u32| folder.path().join(format!("step-{iteration}")));
    let files = || fs::read_dir(folder.path()).unwrap().count();
    proof_points(TEST.exponent, 4).into_iter().for_each(|iteration| residues.keep(&state(iteration)).unwrap());
    assert_eq!((residues.load(626).unwrap(), stored_power(folder.path(), TEST.exponent)), (state(626), Some(4)));
    // Residues that are on disk need no more room, even without a checkpoint.
    assert_eq!(fitted(4, 4, 0, 12_000).power, 4);
    fs::remove_file(file(9383)).unwrap();
    assert_eq!((fitted(4, 4, 10_007, u64::MAX).power, fitted(6, 4, 10_007, u64::MAX).power, files()), (4, 4, 14));
    residues.make_room("the disk is full");
    assert_eq!((residues.power, files()), (3, 7));

    fs::copy(file(3753), file(1251)).unwrap();
    fs::remove_file(file(3753)).unwrap();
    assert!(
        [3753, 1251].iter().all(|&iteration| residues.load(iteration).unwrap_err().is::<Unreadable>())
            && residues.power == 3
    );
    (0..3).for_each(|_| residues.make_room("the disk is full"));
    assert_eq!((residues.power, residues.next_proof_point(0), residues.next_proof_point(5004)), (1, Some(5004), None));
    assert!(fitted(1, 1, 5003, u64::MAX).last_stored() == 5004 && file(5004).exists());
}

#[test]
fn a_malformed_proof_is_refused_by_name() {
    const HEADER: &str = "PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=1\nNUMBER=M10007\n";
    let (file, number) = (tempfile::NamedTempFile::new().unwrap(), state(1).residue);
    let read = |header: &str, middle: &[u8]| {
        fs::write(&file, [header.as_bytes(), number.bytes(), middle].concat()).unwrap();
        Proof::read(file.path()).map(|proof| proof.bytes().len()).map_err(|problem| format!("{problem:#}"))
    };
    assert_eq!(read(HEADER, number.bytes()), Ok(HEADER.len() + 2 * 1251));
    for (right, wrong, cause) in [
        ("PRP", "prp", "does not start"),
        ("\n", "\r\n", "CRLF"),
        ("VERSION=2", "VERSION=1", "VERSION=1"),
        ("=64", "=32", "HASHSIZE=32"),
        ("POWER=1", "POWER=8x2", "sections"),
        ("POWER=1", "POWER=99", "from 1 to 12"),
        ("POWER=1", "POWER=01", "odd way"),
        ("POWER=1", "POWER=12", "has 2557 bytes"),
        ("NUMBER", "BASE=5\nNUMBER", "base 3"),
        ("M10007", "M10007/240171", "not a factor"),
        ("M10007", "F14", "no Mersenne number"),
        ("M10007", "M10001", "not prime"),
        ("M10007", "M999999937", "has 250000044"),
        ("M10007", "M\x1b[2J", "u{1b}"),
    ] {
        let refusal = read(&HEADER.replace(right, wrong), number.bytes()).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    for (middle, cause) in [(vec![0; 1251], "zero"), (vec![0xff; 1251], "not below"), (vec![1; 1252], "has 2557 bytes")]
    {
        assert!(read(HEADER, &middle).unwrap_err().contains(cause), "{cause}");
    }
    file.as_file().set_len(1 << 40).unwrap();
    assert!(Proof::read(file.path()).err().unwrap().to_string().contains("has 1099511627776 bytes"));
}
