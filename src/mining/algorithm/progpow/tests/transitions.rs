//! A device that goes from one period or epoch to another, and DAGs that do not fit.

use super::*;
use crate::{
    mining::{
        algorithm::progpow::{
            KAWPOW_IMPL,
            dag::{Dag, Layout},
        },
        search::{BuildStage, KnownAnswer, NoRoom, Readiness, gpu::GpuSearcher, selftest},
    },
    opencl::Context,
    testing::opencl_device,
};
use std::{
    thread,
    time::{Duration, Instant},
};

fn pass_in(searcher: &mut GpuSearcher, dataset: DatasetKey) {
    selftest::quick_in(searcher, &KAWPOW_IMPL, dataset).unwrap();
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(240), "gave up waiting");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
fn wait_until_ready(searcher: &mut GpuSearcher, dataset: DatasetKey) {
    wait_until(|| searcher.prepare(dataset).unwrap() == Readiness::Ready);
}

fn known_scan(dataset: DatasetKey) -> KnownAnswer {
    let [first, ..] = KAWPOW_IMPL.known_answers(dataset).edges();
    first
}

#[test]
fn a_launch_never_meets_the_dag_of_another_epoch() {
    let (mut searcher, old, new) = (default_searcher(&opencl_device(), KAWPOW), short(0, 0, 1021), short(1, 0, 1021));
    pass_in(&mut searcher, old);
    let refusal = searcher.start(&known_scan(new).scan).unwrap_err().to_string();
    assert!(refusal.contains("not built for their epoch and period"), "{refusal}");

    let late = known_scan(old);
    searcher.start(&late.scan).unwrap();
    assert!((0..50).all(|_| searcher.prepare(new).unwrap() == Readiness::Waiting));
    late.check(&searcher.finish().unwrap()).unwrap();
    pass_in(&mut searcher, new);
    assert!(searcher.start(&late.scan).is_err());
}

#[test]
fn a_kernel_is_for_one_period_and_one_length_of_dag_and_the_last_is_kept() {
    let (mut searcher, [first, second, third]) =
        (default_searcher(&opencl_device(), KAWPOW), [0, 1, 2].map(|period| short(0, period, 1021)));
    [first, second].into_iter().for_each(|dataset| pass_in(&mut searcher, dataset));
    assert_eq!(searcher.prepare(first).unwrap(), Readiness::Ready);

    // The period changes while a launch is running.
    let running = known_scan(first);
    searcher.start(&running.scan).unwrap();
    wait_until_ready(&mut searcher, third);
    searcher.start(&known_scan(third).scan).unwrap();
    running.check(&searcher.finish().unwrap()).unwrap();
    known_scan(third).check(&searcher.finish().unwrap()).unwrap();
    assert!(searcher.start(&known_scan(second).scan).is_err(), "older kernels are released");

    pass_in(&mut searcher, DatasetKey { rows: 1031, ..third });
}

/// PoCL generates a kernel's code at its first launch, and holds up all other launches meanwhile.
#[test]
fn the_next_periods_build_lasts_until_its_test_ends_but_not_while_it_waits_for_a_dag() {
    let (mut searcher, [before_last, last]) =
        (default_searcher(&opencl_device(), KAWPOW), [2498, 2499].map(|period| short(0, period, 1021)));
    searcher.enable_prefetch(false);
    wait_until_ready(&mut searcher, before_last);
    wait_until(|| searcher.background_build().is_none());
    assert_eq!(searcher.prepare(last).unwrap(), Readiness::Ready);

    // That has started the first kernel of the next epoch.
    wait_until(|| searcher.background_build() != Some(BuildStage::Compiling));
    assert_eq!(searcher.background_build(), None);
}

#[test]
fn heights_that_jump_about_while_the_dag_is_built_hold_up_no_period() {
    let mut searcher = default_searcher(&opencl_device(), KAWPOW);
    for period in [1, 2] {
        assert_ne!(searcher.prepare(short(0, period, 1021)).unwrap(), Readiness::Ready);
    }
    wait_until_ready(&mut searcher, short(0, 0, 1021));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_old_dag_is_freed_first_but_not_for_one_that_cannot_fit() {
    let mut info = opencl_device();
    // This device holds a light cache of 16 MiB in place of a DAG, and two of those do not fit.
    info.memory = 30 << 20;
    let (mut searcher, [first, second]) =
        (default_searcher(&info, KAWPOW), [0, 7500].map(|height| DatasetKey::at(KAWPOW, height).unwrap()));
    [first, second].into_iter().for_each(|dataset| pass_in(&mut searcher, dataset));

    let error = searcher.prepare(DatasetKey::today(KAWPOW)).unwrap_err();
    assert!(error.is::<NoRoom>() && !NoRoom::may_be_transient(&error));
    assert_eq!(searcher.prepare(second).unwrap(), Readiness::Ready);
}

#[test]
fn a_card_that_is_too_small_is_told_both_sizes() {
    let mut info = opencl_device();
    (info.is_gpu, info.memory) = (true, 4 << 30);
    let error = default_searcher(&info, KAWPOW).prepare(DatasetKey::today(KAWPOW)).unwrap_err().to_string();
    assert!(
        error.starts_with("the DAG of epoch 625 needs 5.97 GiB with its cache, and the device has 4.00 GiB"),
        "{error}"
    );
}

/// The buffers are never filled, so they take no real memory.
#[test]
fn a_dag_that_the_driver_refuses_as_one_buffer_is_split() {
    let mut info = opencl_device();
    (info.is_gpu, info.memory) = (true, 4 * info.max_allocation);
    let context = Context::new(&info, None).unwrap();
    let layouts = [info.max_allocation / 2, info.max_allocation + 256].map(|bytes| {
        Dag::allocate(&context, &context.queue().unwrap(), short(0, 0, (bytes / 256) as u32), 1).unwrap().0.layout
    });
    assert_eq!(layouts, [1, 2].map(|buffers| Layout::Stored { buffers }));
}
