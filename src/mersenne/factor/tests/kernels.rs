//! The whole search on a device, against the vectors.

use super::{Factor, Range, Window, vectors};
use crate::{
    compute::{Tunable, distinct_variants},
    mersenne::factor::{
        TrialFactoring,
        device::{Arithmetic, KernelConfig, Searcher},
        findings::Findings,
        level::{Batch, LIVE_CLASSES, Level},
        search::Search,
    },
    opencl::DeviceInfo,
    rig::{Device, DeviceContext, params::Choices, run_once},
    testing::{amdgcn_assembly, gpu, opencl_device, variants},
};

struct Trial<'a> {
    ctx: &'a DeviceContext<'a>,
    searcher: Searcher,
}

fn with_searcher(info: &DeviceInfo, config: KernelConfig, test: impl FnOnce(&mut Trial) + Send + 'static) {
    let run = move |ctx: &DeviceContext| {
        test(&mut Trial { ctx, searcher: Searcher::new(ctx, &config.choices())? });
        Ok(())
    };
    run_once(&Device::OpenCl(info.clone()), &Default::default(), run)
        .unwrap_or_else(|error| panic!("{config}: {error}"));
}

impl Trial<'_> {
    fn prepare(&mut self, level: &Level) {
        let arithmetic = self.searcher.config().arithmetic(level.bitlo);
        if !self.searcher.has_passed(level.bitlo) {
            self.searcher.self_test(self.ctx, arithmetic).unwrap();
        }
    }

    fn range(&mut self, range: &Range) {
        let search = Search::new(range.assignment(), Findings::default(), false);
        while let Some(lease) = search.lease(self.ctx.status()) {
            self.prepare(lease.level);
            let plan = self.searcher.plan(lease.level.clone());
            let outcome = self.searcher.round(self.ctx, &plan, &mut |limit| lease.take(limit)).unwrap();
            lease.commit(outcome.divisors);
        }
        assert!(search.is_complete());
        assert_eq!(Vec::from_iter(search.findings().factors), range.window.factors(), "{}", search.assignment);
    }

    /// The divisors in this range of `k_index`, in each of these classes.
    fn divisors(
        &mut self,
        level: Level,
        mut classes: std::ops::Range<u32>,
        first_index: u128,
        k_count: u32,
    ) -> Vec<u128> {
        self.prepare(&level);
        let plan = self.searcher.plan(level);
        let outcome = self.searcher.round(self.ctx, &plan, &mut |limit| {
            let (first_class, count) = (classes.start, limit.classes.min(classes.len() as u32));
            classes.start += count;
            (count > 0).then_some(Batch { first_class, classes: count, first_index, k_count })
        });
        outcome.unwrap().divisors
    }

    fn window(&mut self, window: &Window) {
        let [first, last] = [&window.k_first, &window.k_last].map(|k| 2 * k.0 * u128::from(window.p) + 1);
        let level = Level::new(window.p, first.ilog2(), 0);
        let index_of = |q: u128| (q - level.base(0)) / (level.base(1) - level.base(0));
        let (first_index, k_count) = (index_of(first), (index_of(last) - index_of(first) + 1) as u32);
        assert_eq!(self.divisors(level, 0..LIVE_CLASSES, first_index, k_count), window.factors());
    }

    /// The factor falls at another place in its launch each time, among them the first and the last.
    fn factors(&mut self, factors: &[Factor], max_count: u32) {
        for (Factor { p, factor, .. }, quarters) in factors.iter().zip((0..=4).cycle()) {
            let level = Level::new(*p, factor.0.ilog2(), 0);
            let (class, k_index) = level.place_of(factor.0).unwrap();
            let first_index = k_index.saturating_sub(u128::from((max_count - 1) / 4 * quarters));
            let k_count = (level.k_count - first_index).min(max_count.into()) as u32;
            assert_eq!(self.divisors(level, class..class + 1, first_index, k_count), [factor.0], "M{p}");
        }
    }
}

fn check_factors_and_windows(info: &DeviceInfo, config: KernelConfig) {
    with_searcher(info, config, |trial| {
        trial.factors(&vectors().factors, 300_001);
        vectors().windows.iter().for_each(|window| trial.window(window));
    });
}

#[test]
fn the_default_kernel_finds_each_listed_factor_and_exactly_the_windows_divisors() {
    let info = opencl_device();
    check_factors_and_windows(&info, KernelConfig::new(&info, &Choices::default()).unwrap());
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_variant_finds_each_listed_factor_and_exactly_the_windows_divisors() {
    let info = opencl_device();
    let variants = variants(&TrialFactoring, &info, |choices| KernelConfig::new(&info, choices));
    assert!(variants.iter().any(|config| config.uses_doubles));
    variants.into_iter().for_each(|config| check_factors_and_windows(&info, config));
}

#[test]
fn the_short_ranges_give_exactly_their_divisors() {
    let info = opencl_device();
    with_searcher(&info, KernelConfig::new(&info, &Choices::default()).unwrap(), |trial| {
        let short = Vec::from_iter(vectors().ranges.into_iter().filter(|range| range.window.k_last.0 < 1 << 28));
        assert_eq!(short.len(), 14);
        short.iter().for_each(|range| trial.range(range));
    });
}

#[test]
fn an_odd_config_with_a_deep_sieve_finds_the_same() {
    let info = opencl_device();
    let config = KernelConfig { is_fast: true, uses_doubles: true, sieve_kib: 3, sieve_depth: 20, group: 96 };
    with_searcher(&info, config, |trial| trial.factors(&vectors().factors[26..45], 100_001));
}

#[test]
fn the_fast_kernel_finds_the_listed_factors_of_64_to_80_bits_with_floats() {
    let info = opencl_device();
    let config = KernelConfig::new(&info, &Choices::default().with_kernel(true)).unwrap();
    let mut factors = vectors().factors;
    factors.retain(|listed| config.arithmetic(listed.factor.0.ilog2()) == Arithmetic::Floats);
    assert!(factors.len() >= 16, "{}", factors.len());
    with_searcher(&info, config, move |trial| trial.factors(&factors, 100_001));
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_every_variant_gives_every_vector() {
    let info = gpu();
    let variants = variants(&TrialFactoring, &info, |choices| KernelConfig::new(&info, choices));
    let neighbours = TrialFactoring.refinements(&info, &variants[0].choices());
    let neighbours = distinct_variants(&TrialFactoring, &info, neighbours, &[]);
    for config in neighbours.iter().map(|variant| KernelConfig::new(&info, &variant.choices).unwrap()).chain(variants) {
        with_searcher(&info, config, |trial| {
            trial.factors(&vectors().factors, 100_000_001);
            vectors().windows.iter().for_each(|window| trial.window(window));
            vectors().ranges.iter().for_each(|range| trial.range(range));
        });
        println!("passed: {config}");
    }
}

#[test]
fn every_kernel_compiles_for_amd_without_spills() {
    let mut info = opencl_device();
    (info.is_gpu, info.has_amd_media_ops, info.local_memory) = (true, true, 64 << 10);
    let config = KernelConfig::new(&info, &Choices::default()).unwrap();
    for arithmetic in Arithmetic::ALL {
        let assembly = amdgcn_assembly(&config.source(&info, arithmetic));
        assert!(assembly.contains("v_mad_u64_u32"), "{arithmetic}");
        assert!(assembly.lines().filter(|line| line.contains(".vgpr_spill_count")).all(|line| line.ends_with(" 0")));
    }
}
