//! The hash and the searches against Ergo's chain, and a device that goes from one table to another.

use super::{IMPL, table};
use crate::{
    mining::{
        algorithm::tests::{Searchers, check_exact_hash, every_searcher, main_searchers},
        pow::{DatasetKey, Header, Target},
        search::{KnownAnswer, NoRoom, Readiness, Searcher, gpu::GpuSearcher, selftest},
    },
    opencl::{Context, DeviceInfo},
    testing::{AUTOLYKOS2, fast_config, opencl_device},
};
use ruint::aliases::U256;
use serde::Deserialize;

const SECP256K1_ORDER: &str = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";

#[derive(Deserialize)]
struct Vectors {
    sizes: Vec<SizeVector>,
    hashes: Vec<HashVector>,
}

#[derive(Deserialize)]
struct SizeVector {
    height: u32,
    n: u32,
}

#[derive(Deserialize)]
struct HashVector {
    height: u32,
    /// The difficulty, in compact form.
    bits: u32,
    message: String,
    nonce: String,
    hash: String,
    valid: bool,
}

fn vectors() -> Vectors {
    serde_json::from_str(include_str!("../../../../tests/data/autolykos2-vectors.json")).unwrap()
}

impl HashVector {
    fn header(&self) -> Header {
        let header = Header::at_height(DatasetKey::at(AUTOLYKOS2, self.height).unwrap(), self.height);
        header
            .with_bytes(0, &hex::decode(&self.message).unwrap())
            .with_whole_nonce(u64::from_str_radix(&self.nonce, 16).unwrap())
    }
}

/// A table that any device stores whole.
fn short(height: u32) -> DatasetKey {
    DatasetKey { algorithm: AUTOLYKOS2, epoch: 0, period: height, rows: 4001 }
}

/// Always the same kernel, which then is compiled only once.
fn searcher_on(info: &DeviceInfo) -> GpuSearcher {
    GpuSearcher::new(info, &fast_config(&opencl_device(), AUTOLYKOS2)).unwrap()
}

fn card_of(mib: u64) -> DeviceInfo {
    let mut info = opencl_device();
    (info.is_gpu, info.memory) = (true, mib << 20);
    info
}

fn known_scan(dataset: DatasetKey) -> KnownAnswer {
    let [first, ..] = IMPL.known_answers(dataset).edges();
    first
}

/// How many calls it takes until the searcher is ready.
fn steps_to(searcher: &mut GpuSearcher, dataset: DatasetKey) -> usize {
    (0..).position(|_| searcher.prepare(dataset).unwrap() == Readiness::Ready).unwrap()
}

#[test]
fn the_table_has_its_published_sizes_and_an_absurd_height_has_none() {
    let schedule = AUTOLYKOS2.schedule.as_ref().unwrap();
    for SizeVector { height, n } in vectors().sizes {
        assert_eq!((schedule.rows_in)((schedule.epoch_at)(height)), n, "{height}");
    }
    assert_eq!(
        [614_399, 614_400].map(|height| DatasetKey::at(AUTOLYKOS2, height).unwrap().rows),
        [1 << 26, 70_464_240]
    );
    assert_eq!(
        [8_294_399, 8_294_400, u32::MAX].map(|height| DatasetKey::at(AUTOLYKOS2, height).is_ok()),
        [true, false, false]
    );
}

#[test]
fn blocks_of_the_main_chain_meet_their_targets_and_an_invalid_header_does_not() {
    for vector in vectors().hashes {
        let difficulty = U256::from_le_bytes(Target::from_compact(vector.bits).to_le_bytes());
        let target = Target::below(U256::from_str_radix(SECP256K1_ORDER, 16).unwrap() / difficulty).unwrap();
        let hash = vector.header().proof_of_work();
        assert_eq!((hash.to_string(), hash.meets(target)), (vector.hash, vector.valid));
    }
}

#[test]
fn the_main_searchers_find_those_blocks() {
    check_blocks(main_searchers(AUTOLYKOS2));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_searcher_finds_those_blocks() {
    check_blocks(every_searcher(AUTOLYKOS2));
}

fn check_blocks(searchers: Searchers) {
    for mut searcher in searchers {
        for vector in vectors().hashes {
            check_exact_hash(searcher.as_mut(), vector.header(), vector.header().whole_nonce() as u32, &vector.hash);
        }
        selftest::quick_in(searcher.as_mut(), &IMPL, short(7)).unwrap();
    }
}

#[test]
fn a_launch_never_meets_the_table_of_another_height() {
    let mut searcher = searcher_on(&opencl_device());
    searcher.enable_prefetch(false);
    selftest::quick_in(&mut searcher, &IMPL, short(1)).unwrap();
    let refusal = searcher.start(&known_scan(short(2)).scan).unwrap_err().to_string();
    assert!(refusal.contains("no table for their height"), "{refusal}");

    let late = known_scan(short(1));
    searcher.start(&late.scan).unwrap();
    assert!((0..50).all(|_| searcher.prepare(short(2)).unwrap() == Readiness::Waiting));
    late.check(&searcher.finish().unwrap()).unwrap();
    // The next block, a fork back, a jump, and a build that is given up.
    for height in [2, 1, 9] {
        selftest::quick_in(&mut searcher, &IMPL, short(height)).unwrap();
    }
    assert_eq!(searcher.prepare(short(20)).unwrap(), Readiness::Advancing);
    assert!(searcher.start(&known_scan(short(9)).scan).is_err());
    selftest::quick_in(&mut searcher, &IMPL, short(21)).unwrap();
}

#[test]
fn the_next_table_is_built_ahead_only_where_there_is_room_for_it() {
    let steps_after = |launches: usize, has_room: bool| {
        let mut info = opencl_device();
        (info.compute_units, info.memory, info.is_integrated) = (2, 64 << 20, false);
        let (mut searcher, [.., known]) = (searcher_on(&info), IMPL.known_answers(short(1)).edges());
        let bytes = info.usable_memory() - if has_room { 16 << 20 } else { short(1).dag_bytes() * 3 / 2 };
        let _other_work = Context::new(&info, None).unwrap().allocate::<u8>(bytes as usize).unwrap();
        searcher.enable_prefetch(false);
        (0..launches).for_each(|_| known.check(&searcher.scan(&known.scan).unwrap()).unwrap());
        let steps = steps_to(&mut searcher, short(2));
        selftest::quick_in(&mut searcher, &IMPL, short(2)).unwrap();
        steps
    };
    // How many slices end between two launches depends on the machine.
    let enough = (6..12).map(|doublings| 1 << doublings).find(|&launches| steps_after(launches, true) == 1).unwrap();
    assert!(steps_after(enough, false) > 1);
}

#[test]
fn a_card_of_8_gb_lacks_some_rows_until_too_many_are_missing() {
    let percent_stored = |is_geforce, height| {
        let (mut info, dataset) = (card_of(7966), DatasetKey::at(AUTOLYKOS2, height).unwrap());
        info.takes_ptx = is_geforce;
        table::rows_to_store(&info, dataset).map(|rows| 100 * u64::from(rows) / u64::from(dataset.rows))
    };
    assert_eq!([1_950_000, 1_996_800].map(|height| percent_stored(true, height).unwrap()), [100, 95]);
    assert_eq!(percent_stored(false, 1_950_000).unwrap(), 97);
    let refusal = percent_stored(true, 2_048_000).unwrap_err().to_string();
    assert!(
        refusal.starts_with("the table of height 2048000 needs 8.23 GiB, and the device has 7.78 GiB"),
        "{refusal}"
    );
}

#[test]
fn a_card_that_lacks_rows_finds_the_same_and_keeps_its_table_at_an_oversized_job() {
    // This leaves room for 14,336 rows.
    let mut searcher = searcher_on(&card_of(9));
    let [fitting, oversized] = [15_000, 17_000].map(|rows| DatasetKey { rows, ..short(1) });
    selftest::quick_in(&mut searcher, &IMPL, fitting).unwrap();
    let error = searcher.prepare(oversized).unwrap_err();
    assert!(error.is::<NoRoom>() && !NoRoom::may_be_transient(&error));
    assert_eq!(searcher.prepare(fitting).unwrap(), Readiness::Ready);
}

#[test]
fn memory_that_other_work_holds_is_asked_back_and_costs_no_rows() {
    let (info, dataset) = (card_of(64), DatasetKey { rows: 1 << 20, ..short(1) });
    let context = Context::new(&info, None).unwrap();
    let _other_work = context.allocate::<u8>(29 << 20).unwrap();
    assert!(
        table::allocate(&context, &context.queue().unwrap(), dataset).is_err_and(|no_room| no_room.refusal.is_some())
    );
}
