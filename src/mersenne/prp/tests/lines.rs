//! What comes in as a line of the work file, and what goes out as a result.

use super::vectors;
use crate::{
    mersenne::{
        arith::residue::Residue,
        prp::{
            Assignment, Kind, ResidueType,
            checkpoint::{Outcome, ProofSummary, Record},
            known_factors::KnownFactors,
            result,
        },
        queue::Line,
        signature::Attribution,
    },
    testing::seeded,
};
use proptest::prelude::*;

const ID: &str = "0123456789ABCDEF0123456789ABCDEF";

fn parse(typed: &str) -> Line<Assignment> {
    Line::parse(typed.replace("ID", ID).as_bytes())
}

#[test]
fn every_form_of_a_test_and_of_a_certification_is_read() {
    for (typed, squarings) in [
        ("PRP=ID,1,2,124647911,-1,77,0", None),
        ("PRPDC=N/A,1,2,124647911,-1,77,1.3,3,1", None),
        ("prp = 1, 2, M124647911, -1 // mine", None),
        ("B1=1000000,B2=30000000;PRP=ID,1,2,124647911,-1,77,2", None),
        ("PRP=ID,FFT2=7M,1,2,124647911,-1,77,0,", None),
        ("PRP=ID,1,2,124647911,-1,77,0,3,5", None),
        ("PRP=ID,1,2,124647911,-1,77,0,3,5,\"\"", None),
        ("B2=5; PRP=124647911", None),
        ("PRP=ID,124647911,74", None),
        ("CERT=ID,1,2,124647911,-1,243453", Some(243_453)),
    ] {
        let Line::Work { entry, id } = parse(typed) else { panic!("{typed}") };
        let kind = squarings.map_or(Kind::Prp(ResidueType::One), |squarings| Kind::Certification { squarings });
        assert_eq!((entry, id.is_some()), (Assignment { exponent: 124_647_911, kind }, typed.contains("ID")));
    }
}

#[test]
fn every_kind_of_test_is_told_apart() {
    let cofactor = Kind::Prp(ResidueType::Five(KnownFactors::parse(12_451, &["4980401", "15289230353"]).unwrap()));
    for (typed, kind) in [
        ("Test=ID,12451,74,1", &Kind::LucasLehmer),
        ("B1=5;doublecheck=N/A,FFT2=4M,M12451", &Kind::LucasLehmer),
        ("PRPDC=ID,1,2,12451,-1,77,0,3,4", &Kind::Prp(ResidueType::Four)),
        ("PRP=ID,1,2,12451,-1,99,0,3,5,\"4980401,15289230353\"", &cofactor),
        ("PRP=1,2,12451,-1, \" 04980401, 15289230353 \", # mine", &cofactor),
    ] {
        assert!(matches!(parse(typed), Line::Work { entry, .. } if entry.kind == *kind), "{typed}");
    }
}

#[test]
fn a_line_that_cannot_be_done_is_refused_with_its_cause() {
    for foreign in ["B1=5;Pminus1=7", "Factor=124647911,70,71", "Pfactor=1,2,7,-1,70,2"] {
        assert!(matches!(parse(foreign), Line::Foreign(_)), "{foreign}");
    }
    for (typed, cause) in [
        ("PRP=ID,1,2,10007,-1,99,0,3,5,\"240169,240171\"", "240171 is not a factor of M10007"),
        ("PRP=1,2,10007,-1,\"240169,240169\"", "repeats an earlier factor"),
        ("PRP=1,2,10007,-1,\"1\"", "1 is not a factor"),
        ("PRP=1,2,10007,-1,\"240_169\"", "not a whole number"),
        (&format!("PRP=1,2,10007,-1,\"{}\"", "9".repeat(1300)), "over 4096 bits"),
        ("PRP=1,2,10007,-1,\"240169", "as one list"),
        ("PRP=1,2,10007,-1,“240169”", "straight double quotes"),
        ("PRP=1,2,10007,-1,99,0,3,5,240169", "put any factors in double quotes"),
        ("PRP=1,2,10007,-1,99,0,3,1,\"240169\"", "a cofactor can have only type 5"),
        ("PRP=0123456789ABCDEF0123456789ABCD,1,2,10007,-1", "ID is not 32 hex digits"),
        ("PRP=1,2,77936867,-1", "1447 * 53861"),
        ("PRP=1,2,9973,-1", "from 10000 to 1000000000"),
        ("PRP=1,2,1000000007,-1", "out of range"),
        ("PRP=1,2,10007,1", "only Mersenne numbers"),
        ("PRP=3,2,10007,-1", "only Mersenne numbers"),
        ("PRP=1,2,10007", "expected PRP=ID,1,2,EXPONENT,-1"),
        ("PRP=1,2,10007,-1,70,0,5,1", "base 3"),
        ("PRP=1,2,10007,-1,70,0,3,2", "only 1, 4 and 5"),
        ("PRP=1,2,10007,-1,x,0", "must be numbers"),
        ("Cert=ID,1,2,10007,-1", "SQUARINGS"),
        ("Cert=ID,1,2,10007,-1,10008", "from 1 to the exponent"),
        ("Test=ID,10007,74,1,3", "expected Test=ID,EXPONENT"),
        ("DoubleCheck=10007,74,1,\"240169\"", "only a PRP line"),
        ("PPR=10007", "\"PPR\" is not a kind of work"),
    ] {
        assert!(matches!(parse(typed), Line::Wrong(problem) if problem.to_string().contains(cause)), "{typed}");
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn no_line_gives_impossible_work(
        line in "(PRP|Cert|Test)=(N/A,)?(1,2,)?(7|9973|10007|11213|[0-9]{0,12})(,-1)?(,(0|500|10008|[0-9\"]{0,12})){0,3}",
    ) {
        if let Line::Work { entry, .. } = parse(&line) {
            prop_assert!(entry.exponent >= 10_000 && (1..=entry.exponent).contains(&entry.last_iteration()));
        }
    }
}

/// The checksum covers only the lowest 2,048 bits, so those of the known result stand in for the whole.
#[test]
fn a_result_has_the_fields_and_the_checksum_that_gimps_defines() {
    let res2048 = vectors().prp.remove(0).result.unwrap().res2048;
    let (mut bytes, mut carry) = (vec![0; 1251], 0);
    for (byte, digit) in bytes.iter_mut().zip(hex::decode(&res2048).unwrap().into_iter().rev().chain([0])) {
        carry += 9 * u32::from(digit);
        (*byte, carry) = (carry as u8, carry >> 8);
    }
    let outcome =
        Some(Outcome { length: 512, proof: Some(ProofSummary { power: 3, md5: "abc".into() }), is_cofactor_prp: None });
    let (record, last) =
        (Record { proof_power: 5, outcome, ..Record::default() }, Residue::from_bytes(10_007, &bytes).unwrap());
    let time = "2026-01-01T00:00:00Z".parse().unwrap();
    let line = result::line(
        &Assignment { exponent: 10_007, kind: Kind::Prp(ResidueType::One) },
        &last,
        &record,
        Attribution { aid: Some(ID.into()), ..Attribution::default() },
        time,
    )
    .unwrap();
    let (version, architecture) =
        (env!("CARGO_PKG_VERSION"), if cfg!(target_arch = "aarch64") { "ARM64" } else { std::env::consts::ARCH });
    let summed = format!(
        "10007;PRP;;;81fda3e5f3d030ef;{res2048};0_3_1;512;gerbicz:0;reaperd;0.1.0;;;Linux;x86_64;2026-01-01 00:00:00"
    );
    assert_eq!(crate::mersenne::signature::crc(&summed), "FBAF04CC");
    let checksum = crate::mersenne::signature::crc(&summed.replace("0.1.0", version).replace("x86_64", architecture));
    let expected = serde_json::json!({
        "status": "C", "exponent": 10007, "worktype": "PRP-3", "res64": "81fda3e5f3d030ef", "res2048": res2048,
        "residue-type": 1, "errors": {"gerbicz": 0}, "shift-count": 0, "fft-length": 512,
        "proof": {"version": 2, "power": 3, "hashsize": 64, "md5": "abc"}, "aid": ID,
        "program": {"name": "reaperd", "version": version, "port": 8}, "timestamp": "2026-01-01 00:00:00",
        "os": {"os": "Linux", "architecture": architecture}, "checksum": {"version": 1, "checksum": checksum},
    });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap(), expected);
}
