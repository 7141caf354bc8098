//! Offers the vanity search to `bench`, `tune` and `selftest`.

use super::{
    MEASURE, VanitySearch,
    address::Kind,
    prefix::{Form, MAX_PREFIXES},
    problem::{Count, VanityProblem, measure, random_targets},
    search::Searcher,
};
use crate::{
    compute::{BenchReport, Benchmark, Problem, ProblemSize, SelfTest, Workload},
    opencl::DeviceInfo,
    rig::DeviceContext,
    status::Rate,
};
use anyhow::{Result, ensure};
use serde_json::json;
use std::time::Duration;

/// What `bench` and `tune` search for.
const TYPICAL_FORM: Form = Form { kind: Kind::P2pkh, has_patterns: false };
/// How long each kernel runs in the long self-test.
const LONG_TEST_TIME: Duration = Duration::from_millis(300);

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

    fn problem(&'static self, _: &DeviceInfo, _: Option<&ProblemSize>) -> Result<Box<dyn Problem>> {
        Ok(Box::new(VanityProblem(TYPICAL_FORM)))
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
            Ok(BenchReport { variant, rate, fields, lines, failure: None })
        }))
    }
}
