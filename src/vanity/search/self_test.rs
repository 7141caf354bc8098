//! The self-test: a device must report exactly the keys that the library, one key at a time, finds in a table.

use super::{
    backend::{Backend, Canary, Geometry, Hit, Launch, VARIANTS},
    lanes::Lanes,
};
use crate::{
    compute::FailedCheck,
    vanity::{
        keys::small_key,
        prefix::{Form, Pattern, Table, TargetSet, leading_bits},
    },
};
use anyhow::{Result, ensure};
use bitcoin::secp256k1::PublicKey;

/// Any key will do that is far from the table's.
const START: u128 = 0x243f6a8885a308d313198a2e03707344;
/// The second batch shows that the centre moves.
const BATCHES: u32 = 2;
/// The number of keys in the table, which cover all six variants. As many other keys lie just outside its ranges.
const KNOWN_KEYS: usize = 48;

pub struct SelfTest {
    centre: PublicKey,
    /// By key index.
    keys: Vec<PublicKey>,
}

impl SelfTest {
    pub fn new(geometry: Geometry) -> Result<Self> {
        let (lane, centre) = Lanes::known(geometry, small_key(START)?)?;
        let keys = (0..BATCHES * geometry.keys_per_batch()).map(|key_index| lane.public_key(key_index));
        Ok(Self { centre, keys: keys.collect::<Result<_>>()? })
    }

    /// A launch whose lanes all start from the same centre, and the key indexes that each must report.
    pub fn launch(&self, form: Form, lanes: u32) -> (Launch, Vec<u32>) {
        let digests = Vec::from_iter(self.keys.iter().map(|key| form.kind.digest(key)));
        let points = Vec::from_iter(digests.chunks(VARIANTS as usize));
        let known_key =
            |index: usize, shift| &points[index * points.len() / KNOWN_KEYS][(index + shift) % VARIANTS as usize];
        let ranges = (0..KNOWN_KEYS).flat_map(|index| {
            let [inside, outside] = [0, 1].map(|shift| leading_bits(known_key(index, shift)));
            [[inside; 2], [outside.wrapping_sub(1); 2], [outside.wrapping_add(1); 2]]
        });
        // The pattern goes by an address's last symbol. It takes two keys of each variant, and a few more by chance.
        let last_symbol = |index| form.kind.symbols(&form.kind.encode(known_key(index, 0))).last();
        let endings = (0..2 * VARIANTS as usize).filter_map(last_symbol).fold(0, |set, symbol| set | 1 << symbol);
        let patterns = form.has_patterns.then(|| Pattern::new(form.kind, &[endings], 1));
        let table = Table::new(ranges.collect(), Vec::from_iter(patterns));
        let set = TargetSet { form, table, chance: 0.0, report_chance: [0.0; 2] }.into();
        let launch = Launch { set, lanes, batches: BATCHES, canary: Canary::of(form, &digests[2]) };
        let key_indexes =
            (0..).zip(&digests).filter(|(_, digest)| launch.wants(digest)).map(|(key_index, _)| key_index).collect();
        (launch, key_indexes)
    }

    /// Overwrites the first centres of slot 0.
    pub fn run(&self, backend: &mut dyn Backend, form: Form) -> Result<()> {
        let lanes = backend.geometry().group;
        let (launch, key_indexes) = self.launch(form, lanes);
        backend.set_centres(0, 0, &vec![self.centre; lanes as usize])?;
        backend.start(0, &launch)?;
        let mut report = backend.finish(0, &launch)?;
        report.hits.sort_unstable();
        let expected = Vec::from_iter(
            (0..lanes).flat_map(|lane| key_indexes.iter().map(move |&key_index| Hit { lane, key_index })),
        );
        let missed = expected.iter().filter(|hit| report.hits.binary_search(hit).is_err()).count();
        ensure!(
            report.hits == expected,
            FailedCheck(format!(
                "it missed {missed} of the {} keys that the CPU finds, and reported {} others",
                expected.len(),
                report.hits.len() + missed - expected.len()
            ))
        );
        ensure!(report.lanes_done == lanes, FailedCheck(format!("it finished {} of {lanes} lanes", report.lanes_done)));
        Ok(())
    }
}
