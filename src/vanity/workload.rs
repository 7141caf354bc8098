//! Offers the vanity search to `bench`, `tune` and `selftest`.

use super::{
    MEASURE,
    address::Kind,
    prefix::{Form, PrefixOptions, TargetSet, Targets},
    search::{Find, KernelConfig, MatchSink, Searcher},
};
use crate::{
    compute::{Variant, Workload},
    opencl::DeviceInfo,
    rig::{DeviceContext, RunState, params::Choices},
    status::{DeviceState, Measure, Rate},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{sync::Arc, time::Duration};

const PREFIX_CHARACTERS: usize = 10;
/// Of each kernel in the long self-test.
const TRIAL: Duration = Duration::from_millis(300);

pub struct VanitySearch;

#[derive(Serialize)]
pub struct Benchmark {
    pub algorithm: &'static str,
    pub device: String,
    pub device_name: String,
    pub variant: String,
    pub prefixes: usize,
    pub keys_per_second: Rate,
    pub seconds: f64,
    pub launches_checked: u64,
    pub finds_verified: u64,
}

/// A search that takes no key, and counts what it is offered.
struct Trial<'a> {
    set: &'a Arc<TargetSet>,
    is_done: &'a dyn Fn(Duration) -> bool,
    spent: &'a dyn Fn() -> Duration,
    count: Count,
}

#[derive(Default)]
struct Count {
    keys: u64,
    launches: u64,
    finds: u64,
    seconds: f64,
}

/// Searches until `is_done`, which is told the time spent, and for one launch at least.
fn run(
    ctx: &DeviceContext,
    searcher: &mut Searcher,
    set: &Arc<TargetSet>,
    is_done: &dyn Fn(Duration) -> bool,
) -> Result<Count> {
    let began = ctx.now();
    let mut trial = Trial { set, is_done, spent: &|| ctx.now() - began, count: Count::default() };
    while trial.next_target_set().is_some() {
        ctx.wait_while_idle();
        ensure!(ctx.run_state() != RunState::Stop, "it was stopped");
        searcher.run(ctx, &mut trial)?;
    }
    Ok(Count { seconds: (trial.spent)().as_secs_f64(), ..trial.count })
}

impl MatchSink for Trial<'_> {
    fn next_target_set(&mut self) -> Option<Arc<TargetSet>> {
        (self.count.launches == 0 || !(self.is_done)((self.spent)())).then(|| self.set.clone())
    }

    fn offer(&mut self, _: Form, _: Find) -> Result<()> {
        self.count.finds += 1;
        Ok(())
    }

    fn settle(&mut self, _: Form, keys: u64) {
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

/// Searches for compressed P2PKH prefixes as `reaperd vanity` would, with every check.
pub fn bench(ctx: &DeviceContext, choices: &Choices, prefixes: u32, span: Duration) -> Result<Benchmark> {
    measure(ctx, choices, &random_targets(Form { kind: Kind::P2pkh, has_patterns: false }, prefixes)?, span)
}

fn measure(ctx: &DeviceContext, choices: &Choices, targets: &Targets, span: Duration) -> Result<Benchmark> {
    let set = &targets.target_sets()[0];
    let mut searcher = Searcher::new(ctx, choices, &[set.form], None)?;
    let warmed = run(ctx, &mut searcher, set, &|_| ctx.status().state() == DeviceState::Working);
    let measured = warmed.and_then(|_| run(ctx, &mut searcher, set, &|spent| spent >= span));
    let variant = searcher.describe();
    ctx.release(searcher);
    let Count { keys, launches, finds, seconds } = measured?;
    Ok(Benchmark {
        algorithm: MEASURE.name,
        device: ctx.device().id(),
        device_name: ctx.device().name(),
        variant,
        prefixes: targets.open(),
        keys_per_second: Rate(keys as f64 / seconds),
        seconds,
        launches_checked: launches,
        finds_verified: finds,
    })
}

fn variant(config: &KernelConfig) -> Variant {
    Variant { choices: config.choices(), description: config.to_string() }
}

impl Workload for VanitySearch {
    fn measure(&self) -> Measure {
        MEASURE
    }

    /// The long test adds launches of full size.
    fn self_test(
        &'static self,
        ctx: &DeviceContext,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        let mut all = vec![Choices::default()];
        if let Some(info) = ctx.device().opencl().filter(|_| long) {
            all.extend(KernelConfig::variants(info)?[1..].iter().map(KernelConfig::choices));
        }
        for (choices, form) in all.iter().flat_map(|choices| Form::all().map(move |form| (choices, form))) {
            let passed = match long {
                true => measure(ctx, choices, &random_targets(form, 1)?, TRIAL).map(|measured| measured.variant),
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

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        Ok(KernelConfig::variants(info)?.iter().map(variant).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        Ok(KernelConfig::new(info, &best.choices)?.neighbours(info).iter().map(variant).collect())
    }

    fn rate(&'static self, ctx: &DeviceContext, variant: &Variant, span: Duration) -> Result<Rate> {
        Ok(bench(ctx, &variant.choices, 1, span)?.keys_per_second)
    }
}
