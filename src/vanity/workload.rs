//! Offers the vanity search to `bench`, `tune` and `selftest`.

use super::{
    MEASURE,
    address::Kind,
    prefix::{Form, Goals, Reading, Sweep},
    search::{Find, Quarry, Searcher, Tuning},
};
use crate::{
    compute::{Variant, Workload},
    opencl::DeviceInfo,
    rig::{Guard, Order, params::Choices},
    status::{DeviceState, Measure, Rate},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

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
    sweep: &'a Arc<Sweep>,
    is_done: &'a dyn Fn(Duration) -> bool,
    /// Moved on by each rest, so that only work is timed.
    began: Instant,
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
    guard: &Guard,
    searcher: &mut Searcher,
    sweep: &Arc<Sweep>,
    is_done: &dyn Fn(Duration) -> bool,
) -> Result<Count> {
    let mut trial = Trial { sweep, is_done, began: Instant::now(), count: Count::default() };
    while trial.next_sweep().is_some() {
        trial.began += guard.rest();
        ensure!(guard.order() != Order::Stop, "it was stopped");
        searcher.run(guard, &mut trial)?;
    }
    Ok(Count { seconds: trial.began.elapsed().as_secs_f64(), ..trial.count })
}

impl Quarry for Trial<'_> {
    fn next_sweep(&mut self) -> Option<Arc<Sweep>> {
        (self.count.launches == 0 || !(self.is_done)(self.began.elapsed())).then(|| self.sweep.clone())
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
fn random_goals(Form { kind, has_patterns }: Form, count: u32) -> Result<Goals> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut list = String::new();
    for _ in 0..count {
        let address = kind.spell(&std::array::from_fn(|_| random.u8(..)));
        list += &match has_patterns {
            true => format!("{}*{}\n", &address[..=kind.lead().len()], &address[address.len() - 3..]),
            false => format!("{}\n", &address[..kind.lead().len() + PREFIX_CHARACTERS]),
        };
    }
    let reading = Reading { ignores_case: false, is_uncompressed: kind == Kind::Uncompressed };
    Goals::new(&[], Some(("the list", &list)), reading, 1)
}

/// Searches for compressed P2PKH prefixes as `reaperd vanity` would, with every check.
pub fn bench(guard: &Guard, choices: &Choices, prefixes: u32, span: Duration) -> Result<Benchmark> {
    measure(guard, choices, &random_goals(Form { kind: Kind::P2pkh, has_patterns: false }, prefixes)?, span)
}

fn measure(guard: &Guard, choices: &Choices, goals: &Goals, span: Duration) -> Result<Benchmark> {
    let sweep = &goals.sweeps()[0];
    let mut searcher = Searcher::new(guard, choices, &[sweep.form], None)?;
    let warmed = run(guard, &mut searcher, sweep, &|_| guard.status().state() == DeviceState::Working);
    let measured = warmed.and_then(|_| run(guard, &mut searcher, sweep, &|spent| spent >= span));
    let variant = searcher.describe();
    guard.release(searcher);
    let Count { keys, launches, finds, seconds } = measured?;
    Ok(Benchmark {
        algorithm: MEASURE.name,
        device: guard.device().id(),
        device_name: guard.device().name(),
        variant,
        prefixes: goals.open(),
        keys_per_second: Rate(keys as f64 / seconds),
        seconds,
        launches_checked: launches,
        finds_verified: finds,
    })
}

fn variant(tuning: &Tuning) -> Variant {
    Variant { choices: tuning.choices(), description: tuning.to_string() }
}

impl Workload for VanitySearch {
    fn measure(&self) -> Measure {
        MEASURE
    }

    /// The long test adds launches of full size.
    fn self_test(
        &'static self,
        guard: &Guard,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        let mut all = vec![Choices::default()];
        if let Some(info) = guard.device().opencl().filter(|_| long) {
            all.extend(Tuning::variants(info)?[1..].iter().map(Tuning::choices));
        }
        for (choices, form) in all.iter().flat_map(|choices| Form::all().map(move |form| (choices, form))) {
            let passed = match long {
                true => measure(guard, choices, &random_goals(form, 1)?, TRIAL).map(|measured| measured.variant),
                false => Searcher::new(guard, choices, &[form], None).map(|searcher| {
                    let variant = searcher.describe();
                    guard.release(searcher);
                    variant
                }),
            };
            let variant = passed.as_ref().map_or(String::new(), |variant| format!(": {variant}"));
            report(&format!("{form}{variant}"), passed.map(drop))?;
        }
        Ok(())
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        Ok(Tuning::variants(info)?.iter().map(variant).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        Ok(Tuning::new(info, &best.choices)?.neighbours(info).iter().map(variant).collect())
    }

    fn rate(&'static self, guard: &Guard, variant: &Variant, span: Duration) -> Result<Rate> {
        Ok(bench(guard, &variant.choices, 1, span)?.keys_per_second)
    }
}
