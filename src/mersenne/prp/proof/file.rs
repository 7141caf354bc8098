//! A proof's file: five lines of text, the last number of the test, and the middle of each halving.

use super::MAX_POWER;
use crate::{
    mersenne::{
        arith::residue::{Residue, byte_length},
        prp::{assignment::check_exponent, known_factors::KnownFactors},
        queue::number,
    },
    util::text,
};
use anyhow::{Context, Result, bail, ensure};
use md5::Md5;
use sha3::{Digest, Sha3_256};
use std::{fs, io::Read, path::Path};

/// Enough for the longest list of known factors.
const MAX_HEADER_BYTES: u64 = 2048;

pub struct Proof {
    pub exponent: u32,
    pub power: u32,
    pub known_factors: KnownFactors,
    /// The whole file, as far as it has been made.
    bytes: Vec<u8>,
    /// The hash after each residue, which covers all those before it too.
    chain: Vec<[u8; 32]>,
}

fn header(exponent: u32, power: u32, known_factors: &KnownFactors) -> String {
    format!("PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={power}\nNUMBER={}\n", known_factors.number_name(exponent))
}

/// Returns the exponent, the power and the known factors.
fn read_header(start: &[u8]) -> Result<(u32, u32, KnownFactors)> {
    let start = String::from_utf8_lossy(start);
    let mut lines = start.split('\n');
    match lines.next() {
        Some("PRP PROOF") => {}
        Some("PRP PROOF\r") => bail!("its lines end in CRLF, so it was copied as text; copy it again as binary"),
        _ => bail!("it does not start with \"PRP PROOF\""),
    }
    let mut value = |key: &str| {
        let line = lines.next().unwrap_or_default();
        ensure!(!line.starts_with("BASE="), "it has a BASE line, and only proofs with the base 3 are supported");
        let value = line.strip_prefix(key).and_then(|rest| rest.strip_prefix('='));
        let value =
            value.with_context(|| format!("it has \"{}\" in place of its {key} line", text::printable(line, 40)));
        value.map(|value| text::printable(value, if key == "NUMBER" { usize::MAX } else { 40 }))
    };
    for (key, known) in [("VERSION", "2"), ("HASHSIZE", "64")] {
        let found = value(key)?;
        ensure!(found == known, "it has {key}={found}, and only {known} is supported");
    }
    let power = value("POWER")?;
    ensure!(!power.contains('x'), "it has POWER={power}, and proofs in sections are not supported");
    let power = number("power", &power)?;
    ensure!((1..=MAX_POWER.into()).contains(&power), "its power is {power}, and must be from 1 to {MAX_POWER}");
    let tested = value("NUMBER")?;
    let (tested, factors) = tested
        .split_once('/')
        .map_or((&tested[..], Vec::new()), |(tested, factors)| (tested, factors.split('/').collect()));
    let exponent =
        tested.strip_prefix('M').with_context(|| format!("it is for {tested}, which is no Mersenne number"))?;
    let (exponent, power) = (check_exponent(number("exponent", exponent)?)?, power as u32);
    let known_factors = KnownFactors::parse(exponent, &factors)?;
    ensure!(
        start.starts_with(&header(exponent, power, &known_factors)),
        "its header is cut short, or spells a number in an odd way"
    );
    Ok((exponent, power, known_factors))
}

fn body_bytes(exponent: u32, power: u32) -> usize {
    (power as usize + 1) * byte_length(exponent)
}

impl Proof {
    /// Known factors make the header a little longer.
    pub fn file_bytes(exponent: u32, power: u32) -> usize {
        header(exponent, power, &KnownFactors::default()).len() + body_bytes(exponent, power)
    }

    /// The middles are still to be added.
    pub(super) fn begin(last: &Residue, power: u32, known_factors: KnownFactors) -> Self {
        let exponent = last.exponent();
        let mut bytes = header(exponent, power, &known_factors).into_bytes();
        bytes.reserve_exact(body_bytes(exponent, power));
        let mut proof = Self { exponent, power, known_factors, bytes, chain: Vec::new() };
        proof.add(last);
        proof
    }

    pub(super) fn add(&mut self, residue: &Residue) {
        let earlier = self.chain.last().map_or(&[][..], |hash| hash);
        self.chain.push(Sha3_256::new().chain_update(earlier).chain_update(residue.bytes()).finalize().into());
        self.bytes.extend(residue.bytes());
    }

    /// The header and the size are judged before anything large is read.
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(fs::metadata(path)?.is_file(), "it is not a plain file");
        let (mut file, mut start) = (fs::File::open(path)?, Vec::new());
        file.by_ref().take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        let (exponent, power, known_factors) = read_header(&start)?;
        let header_bytes = header(exponent, power, &known_factors).len();
        let (size, due) = (file.metadata()?.len(), header_bytes + body_bytes(exponent, power));
        ensure!(size == due as u64, "it has {size} bytes, and a proof of power {power} for M{exponent} has {due}");

        let mut body = (&start[header_bytes..]).chain(file);
        let mut next = |name: &str| {
            let mut bytes = vec![0; byte_length(exponent)];
            body.read_exact(&mut bytes)?;
            Residue::from_bytes(exponent, &bytes).with_context(|| format!("its {name} is impossible"))
        };
        let mut proof = Self::begin(&next("result")?, power, known_factors);
        (1..=power).try_for_each(|index| next(&format!("middle {index}")).map(|middle| proof.add(&middle)))?;
        Ok(proof)
    }

    /// The last number of the test has the index 0, and the middles follow.
    pub fn residue(&self, index: usize) -> Result<Residue> {
        let length = byte_length(self.exponent);
        Residue::from_bytes(
            self.exponent,
            &self.bytes[header(self.exponent, self.power, &self.known_factors).len() + index * length..][..length],
        )
    }

    /// One for each middle so far.
    pub fn challenges(&self) -> Vec<u64> {
        Vec::from_iter(self.chain[1..].iter().map(|hash| u64::from_le_bytes(hash.as_chunks().0[0])))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn md5(&self) -> String {
        hex::encode(Md5::digest(&self.bytes))
    }
}
