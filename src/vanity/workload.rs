//! Offers the vanity search to `bench`, `tune` and `selftest`.

use super::{
    MEASURE, VanitySearch,
    address::Kind,
    prefix::{Form, MAX_PREFIXES, PrefixOptions, TargetSet, Targets},
    search::{Find, MatchSink, Searcher},
};
use crate::{
    compute::{BenchReport, Benchmark, ProblemSize, SelfTest, Workload},
    rig::{DeviceContext, RunState, params::Choices},
    status::{DeviceState, Rate},
};
use anyhow::{Result, ensure};
use serde_json::json;
use std::{sync::Arc, time::Duration};

const PREFIX_CHARACTERS: usize = 10;
/// What `bench` and `tune` search for.
const TYPICAL_FORM: Form = Form { kind: Kind::P2pkh, has_patterns: false };
/// How long each kernel runs in the long self-test.
const LONG_TEST_TIME: Duration = Duration::from_millis(300);

/// Counts finds, and takes no key.
struct CountingSink<'a> {
    set: &'a Arc<TargetSet>,
    is_done: &'a dyn Fn() -> bool,
    count: Count,
}

#[derive(Default)]
struct Count {
    keys: u64,
    launches: u64,
    finds: u64,
    seconds: f64,
}

/// Runs at least one launch, and goes on until `is_done` accepts the time spent.
fn run(
    ctx: &DeviceContext,
    searcher: &mut Searcher,
    set: &Arc<TargetSet>,
    is_done: &dyn Fn(Duration) -> bool,
) -> Result<Count> {
    let began = ctx.now();
    let mut sink = CountingSink { set, is_done: &|| is_done(ctx.now() - began), count: Count::default() };
    while sink.next_target_set().is_some() {
        ctx.wait_while_idle();
        ensure!(ctx.run_state() != RunState::Stop, "it was stopped");
        searcher.run(ctx, &mut sink)?;
    }
    Ok(Count { seconds: (ctx.now() - began).as_secs_f64(), ..sink.count })
}

impl MatchSink for CountingSink<'_> {
    fn next_target_set(&mut self) -> Option<Arc<TargetSet>> {
        (self.count.launches == 0 || !(self.is_done)()).then(|| self.set.clone())
    }

    fn offer(&mut self, _: Form, _: Find) -> Result<()> {
        self.count.finds += 1;
        Ok(())
    }

    fn finish_launch(&mut self, _: Form, keys: u64) {
        self.count.keys += keys;
        self.count.launches += 1;
    }
}

/// The starts of random addresses, the same each time.
fn random_targets(Form { kind, has_patterns }: Form, count: u32) -> Result<Targets> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut list = String::new();
    for _ in 0..count {
        let address = kind.encode(&std::array::from_fn(|_| random.u8(..)));
        list += &match has_patterns {
            true => format!("{}*{}\n", &address[..=kind.lead().len()], &address[address.len() - 3..]),
            false => format!("{}\n", &address[..kind.lead().len() + PREFIX_CHARACTERS]),
        };
    }
    let options = PrefixOptions { ignores_case: false, is_uncompressed: kind == Kind::Uncompressed };
    Targets::new(&[], Some(("the list", &list)), options, 1)
}

/// Searches as `reaperd vanity` would, with every check. Also returns the variant's description.
fn measure(ctx: &DeviceContext, choices: &Choices, targets: &Targets, span: Duration) -> Result<(Count, String)> {
    let set = &targets.target_sets()[0];
    let mut searcher = Searcher::new(ctx, choices, &[set.form], None)?;
    let warmed = run(ctx, &mut searcher, set, &|_| ctx.status().state() == DeviceState::Working);
    let measured = warmed.and_then(|_| run(ctx, &mut searcher, set, &|spent| spent >= span));
    let variant = searcher.describe();
    ctx.release(searcher);
    Ok((measured?, variant))
}

impl Workload for VanitySearch {
    fn self_test(&'static self, ctx: &DeviceContext, SelfTest { variants, is_long, report }: SelfTest) -> Result<()> {
        for (choices, form) in variants.iter().flat_map(|choices| Form::all().map(move |form| (choices, form))) {
            let passed = match is_long {
                true => measure(ctx, choices, &random_targets(form, 1)?, LONG_TEST_TIME).map(|(_, variant)| variant),
                false => Searcher::new(ctx, choices, &[form], None).map(|searcher| {
                    let variant = searcher.describe();
                    ctx.release(searcher);
                    variant
                }),
            };
            let variant = passed.as_ref().map_or(String::new(), |variant| format!(": {variant}"));
            report(&format!("{form}{variant}"), passed.map(drop))?;
        }
        Ok(())
    }

    fn rate(&'static self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        let (Count { keys, seconds, .. }, _) = measure(ctx, choices, &random_targets(TYPICAL_FORM, 1)?, span)?;
        Ok(Rate(keys as f64 / seconds))
    }

    fn bench_flags(&self) -> Vec<&'static str> {
        vec!["prefixes"]
    }

    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark> {
        let count = size.prefixes.unwrap_or(1);
        ensure!((1..=MAX_PREFIXES).contains(&(count as usize)), "--prefixes must be from 1 to {MAX_PREFIXES}");
        Ok(Box::new(move |ctx, choices, span| {
            let targets = random_targets(TYPICAL_FORM, count)?;
            let (Count { keys, launches, finds, seconds }, variant) = measure(ctx, choices, &targets, span)?;
            let (rate, prefixes) = (Rate(keys as f64 / seconds), targets.open());
            let noun = if prefixes == 1 { "prefix" } else { "prefixes" };
            let speed = format!("{} over {seconds:.1} s, for {prefixes} {noun}", rate.show(MEASURE.unit));
            let checked = format!(
                "the self-test passed, so did each of {launches} launches, and the CPU confirmed {finds} finds"
            );
            let lines = vec![("rate", speed), ("checked", checked)];
            let fields = json!({
                "prefixes": prefixes, "keys_per_second": rate, "seconds": seconds,
                "launches_checked": launches, "finds_verified": finds,
            });
            Ok(BenchReport { variant, fields, lines, failure: None })
        }))
    }
}
