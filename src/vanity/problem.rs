//! A search for random prefixes, as `bench` and the tuner time it.

use super::{
    VanitySearch,
    address::Kind,
    prefix::{Form, PrefixOptions, TargetSet, Targets},
    search::{Find, KernelConfig, MatchSink, Searcher},
};
use crate::{
    compute::{Problem, Workload},
    opencl::{DeviceInfo, Source},
    rig::{DeviceContext, RunState, params::Choices},
    status::{DeviceState, Rate},
};
use anyhow::{Result, ensure};
use std::{sync::Arc, time::Duration};

const PREFIX_CHARACTERS: usize = 10;

/// Counts finds, and takes no key.
struct CountingSink<'a> {
    set: &'a Arc<TargetSet>,
    is_done: &'a dyn Fn() -> bool,
    count: Count,
}

#[derive(Default)]
pub struct Count {
    pub keys: u64,
    pub launches: u64,
    pub finds: u64,
    pub seconds: f64,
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
pub fn random_targets(Form { kind, has_patterns }: Form, count: u32) -> Result<Targets> {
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
pub fn measure(ctx: &DeviceContext, choices: &Choices, targets: &Targets, span: Duration) -> Result<(Count, String)> {
    let set = &targets.target_sets()[0];
    let mut searcher = Searcher::new(ctx, choices, &[set.form], None)?;
    let warmed = run(ctx, &mut searcher, set, &|_| ctx.status().state() == DeviceState::Working);
    let measured = warmed.and_then(|_| run(ctx, &mut searcher, set, &|spent| spent >= span));
    let variant = searcher.describe();
    ctx.release(searcher);
    Ok((measured?, variant))
}

pub struct VanityProblem(pub Form);

impl Problem for VanityProblem {
    fn workload(&self) -> &'static dyn Workload {
        &VanitySearch
    }

    fn size(&self) -> Option<String> {
        Some(self.0.to_string())
    }

    fn sources(&self, info: &DeviceInfo, choices: &Choices) -> Result<Vec<Source>> {
        Ok(vec![KernelConfig::new(info, choices)?.source(info, self.0)])
    }

    fn rate(&mut self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        let (Count { keys, seconds, .. }, _) = measure(ctx, choices, &random_targets(self.0, 1)?, span)?;
        Ok(Rate(keys as f64 / seconds))
    }
}
