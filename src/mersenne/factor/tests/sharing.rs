//! Several devices on one search.

use crate::{
    mersenne::factor::{
        Assignment,
        findings::Findings,
        level::{BatchLimit, Level},
        search::{Lease, Search},
    },
    status::{DeviceState, DeviceStatus},
    testing::seeded,
};
use proptest::prelude::*;
use std::sync::Arc;

const WORK: Assignment = Assignment { exponent: 100_003, bitlo: 28, bithi: 33 };
const EVERYTHING: BatchLimit = BatchLimit { size: u32::MAX, classes: 960 };

fn device() -> Arc<DeviceStatus> {
    DeviceStatus::new(String::new(), String::new(), None)
}

/// The candidates of the next batch, with their level.
fn take(lease: &Lease, limit: BatchLimit) -> Option<Vec<(u32, u128)>> {
    let batch = lease.take(limit)?;
    assert!(batch.size() <= limit.size && batch.classes <= limit.classes);
    let places =
        (0..batch.classes).flat_map(|class| (0..batch.k_count).map(move |k_index| (class, u128::from(k_index))));
    let candidate = |(class, k_index)| lease.level.candidate(batch.first_class + class, batch.first_index + k_index);
    Some(places.map(|place| (lease.level.bitlo, candidate(place))).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]
    #[test]
    fn every_candidate_is_committed_exactly_once_whatever_fails(seed: u64) {
        let (search, devices) = (Search::new(WORK, Findings::default(), false), [device(), device(), device()]);
        let (mut random, mut committed) = (fastrand::Rng::with_seed(seed), Vec::new());
        let mut rounds: [Option<(Lease, Vec<_>)>; 3] = [None, None, None];
        while !search.is_complete() {
            let index = random.usize(..3);
            match (rounds[index].take(), random.u8(..8)) {
                (None, _) => rounds[index] = search.lease(&devices[index]).map(|lease| (lease, Vec::new())),
                (Some(_), 0) => {}
                (Some((lease, taken)), 1 | 2) => {
                    lease.commit(Vec::new());
                    committed.extend(taken);
                }
                (Some((lease, mut taken)), _) => {
                    let limit = if random.bool() { 6 } else { 400 };
                    let limit = BatchLimit { size: random.u32(1..limit), classes: random.u32(1..50) };
                    taken.extend(take(&lease, limit).unwrap_or_default());
                    rounds[index] = Some((lease, taken));
                }
            }
        }
        let in_own_level = committed.into_iter().filter(|&(bitlo, q)| q.ilog2() == bitlo);
        let mut candidates = Vec::from_iter(in_own_level.map(|(_, q)| q));
        candidates.sort_unstable();
        let all = (1..1 << 16).map(|k| 200_006 * k + 1).filter(|&q| WORK.contains(q));
        let possible = all.filter(|q| matches!(q % 8, 1 | 7) && [3, 5, 7, 11].iter().all(|prime| q % prime != 0));
        prop_assert!(candidates == Vec::from_iter(possible));
    }
}

#[test]
fn a_hung_devices_batches_go_to_another() {
    let (search, [hung, sound]) =
        (Search::new(Assignment { bitlo: 32, ..WORK }, Findings::default(), false), [device(), device()]);
    let lease = search.lease(&hung).unwrap();
    let all = take(&lease, EVERYTHING).unwrap();
    assert!(search.lease(&sound).is_none());

    hung.set_state(DeviceState::Hung);
    let second = search.lease(&sound).unwrap();
    assert_eq!(take(&second, EVERYTHING).unwrap(), all);
    lease.commit(Vec::new());
    assert!(!search.is_complete());
    second.commit(Vec::new());
    assert!(search.is_complete());
}

#[test]
fn positions_run_through_levels_and_then_classes() {
    let levels = Level::all_of(Assignment { exponent: 136_279_841, bitlo: 76, bithi: 78 });
    assert_eq!([levels[0].k_count, levels[1].positions.start], [60_003_430_581, 57_603_293_357_760]);
    assert_eq!([0, 1, 2].map(|class| levels[0].class_number(class)), [0, 3, 4]);
}

fn finish_next_level(search: &Search, factors: Vec<u128>) {
    let device = device();
    let lease = search.lease(&device).unwrap();
    take(&lease, EVERYTHING).unwrap();
    lease.commit(factors);
}

#[test]
fn a_factor_ends_the_search_only_when_every_level_up_to_its_own_is_finished() {
    let (search, [slow, late]) = (Search::new(WORK, Findings::default(), true), [device(), device()]);
    let lowest = search.lease(&slow).unwrap();
    take(&lowest, EVERYTHING).unwrap();
    finish_next_level(&search, Vec::new());
    let second = search.lease(&late).unwrap();
    take(&second, BatchLimit { size: 5, classes: 1 }).unwrap();
    finish_next_level(&search, vec![1 << 30]);
    assert!(!search.is_complete() && search.lease(&device()).is_none());
    drop(second);
    finish_next_level(&search, Vec::new());
    assert!(!search.is_complete());
    lowest.commit(Vec::new());
    assert!(search.is_complete() && search.range() == Assignment { bithi: 31, ..WORK });
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]
    #[test]
    fn findings_for_another_range_cover_the_same_candidates(
        parts in prop::collection::vec((0..12_000u128, 1..3000u128), 0..5),
        bitlo in 0..32u32,
        bithi in 32..35u32,
    ) {
        let candidates = |work: Assignment, findings: &Findings| {
            Vec::from_iter(Level::all_of(work).into_iter().flat_map(|level| {
                let done = level.positions.clone().filter(|position| findings.done.contains(position));
                done.map(move |position| (level.bitlo, position - level.positions.start))
            }))
        };
        let findings = Findings { done: parts.iter().map(|&(start, size)| start..start + size).collect(), factors: [].into() };
        let (other, mut expected) = (Assignment { bitlo, bithi, ..WORK }, candidates(WORK, &findings));
        expected.retain(|(level, _)| (bitlo..bithi).contains(level));
        prop_assert_eq!(candidates(other, &findings.for_other_range(WORK, other)), expected);
    }
}
