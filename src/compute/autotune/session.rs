//! The tuning of one problem on one card, as a sequence of short steps.

use super::{
    attempt::Attempt,
    batch::{Background, Batch},
    progress::{Claim, Progress},
};
use crate::{
    compute::{
        Problem, configured, granted_local_memory,
        resolve::tuning_key,
        trials::{Timed, Trials},
        tuning_store::{self, Key, Stored, Winner},
    },
    opencl::{self, Context, DeviceInfo},
    platform::storage,
    rig::{DeviceContext, ExpectedRate, RunState, params::Choices, settings::DeviceSettings},
    status::DeviceState,
};
use anyhow::Result;
use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{info, warn};

/// How long each variant is timed, after its warm-up.
const SPAN: Duration = Duration::from_millis(500);
const MARGIN: f64 = 0.01;
/// How often a card asks whether an equal card has finished, or another process has left.
const RETRY_EVERY: Duration = Duration::from_secs(1);

pub struct Session {
    /// The card, the problem and the config, as `tuning.json` has them.
    key: Key,
    info: DeviceInfo,
    settings: Arc<DeviceSettings>,
    stored: Stored,
    stage: Stage,
    /// `None` if the card only takes over a result.
    claim: Option<Claim>,
    trials: Option<Trials>,
    expected: Option<ExpectedRate>,
}

enum Stage {
    WaitingUntil(Instant),
    /// Makes the OpenCL context, and finds how much local memory the card grants.
    Probing(Background<(Context, Choices)>),
    Compiling(Box<Batch>),
    Done,
}

impl Session {
    /// `None` for a device that is not a GPU.
    pub fn new(ctx: &DeviceContext, problem: &dyn Problem, delay: Duration) -> Option<Self> {
        let (info, settings) = (ctx.device().opencl().filter(|info| info.is_gpu)?.clone(), ctx.settings());
        let key = tuning_key(problem.workload(), problem.size(), &info, configured(problem.workload(), &settings));
        let (stored, stage) = (Stored::default(), Stage::WaitingUntil(Instant::now() + delay));
        let mut session = Self { key, info, settings, stored, stage, claim: None, trials: None, expected: None };
        session.load(problem);
        Some(session)
    }

    pub fn is_for(&self, ctx: &DeviceContext, problem: &dyn Problem) -> bool {
        Arc::ptr_eq(&self.settings, &ctx.settings())
            && self.key.algorithm == problem.workload().measure().name
            && self.key.size == problem.size()
    }

    pub fn needs_trials(&self) -> bool {
        self.settings.autotunes && !self.stored.is_final && !matches!(self.stage, Stage::Done)
    }

    fn load(&mut self, problem: &dyn Problem) {
        self.stored = tuning_store::load(&self.key, problem.workload(), self.settings.autotunes);
    }

    fn resolved(&self) -> Choices {
        self.key.configured.or(&self.stored.choices)
    }

    /// Takes the next step that needs no waiting, and returns whether [`Self::run`] is due.
    pub fn poll(&mut self, ctx: &DeviceContext, problem: &dyn Problem, in_use: &Choices) -> bool {
        self.stage = match mem::replace(&mut self.stage, Stage::Done) {
            Stage::WaitingUntil(time) if time <= Instant::now() => self.begin(ctx, problem, in_use),
            Stage::Probing(mut probe) => match probe.is_finished(ctx) {
                Ok(false) => Stage::Probing(probe),
                ended => match ended.and_then(|_| probe.join()) {
                    Ok((context, granted)) => self.first_batch(ctx, problem, context, granted),
                    Err(error) => self.give_up(ctx, &format!("{error:#}")),
                },
            },
            stage => stage,
        };
        match (&mut self.stage, &self.trials) {
            (Stage::Compiling(batch), Some(trials)) => match batch.advance(ctx, problem, &self.key, &trials.context) {
                Ok(is_ready) => is_ready && ctx.run_state() == RunState::Run,
                Err(error) => {
                    self.stage = self.give_up(ctx, &format!("{error:#}"));
                    false
                }
            },
            (Stage::Done, _) => {
                // The worker has its kernels by now, so the programs of the other variants can go.
                if let Some(trials) = self.trials.take() {
                    ctx.timed(self.settings.build_timeout(), move || trials.context.forget_precompiled());
                }
                self.expected = self.expected.take().or_else(|| self.stored.rate.map(|rate| ctx.expect_rate(rate)));
                false
            }
            _ => false,
        }
    }

    fn begin(&mut self, ctx: &DeviceContext, problem: &dyn Problem, in_use: &Choices) -> Stage {
        // The claim comes first, because its last holder may store a result up to that moment.
        let claim = Claim::take(&self.key, ctx.status());
        self.load(problem);
        let kernels_of = |choices: &Choices| problem.variant(&self.info, choices).ok().map(|variant| variant.key);
        if self.settings.autotunes && !self.stored.is_final {
            if claim.as_ref().is_some_and(|claim| claim.progress.has_given_up) {
                return Stage::Done;
            }
            // Another process on the card would spoil the measurements.
            self.claim = claim.filter(|_| !ctx.is_shared());
            if self.claim.is_none() {
                return Stage::WaitingUntil(Instant::now() + RETRY_EVERY);
            }
        } else if kernels_of(in_use) == kernels_of(&self.resolved()) {
            return Stage::Done;
        }
        let (workload, info, existing) = (problem.workload(), self.info.clone(), problem.context());
        let probes = self.claim.as_ref().is_some_and(|claim| claim.progress.granted.is_none());
        Stage::Probing(Background::start(ctx, move || {
            let context = existing.map_or_else(|| Context::new(&info, storage::cache_folder()), Ok)?;
            let granted = if probes { granted_local_memory(workload, &context) } else { Choices::default() };
            Ok((context, granted))
        }))
    }

    fn first_batch(&mut self, ctx: &DeviceContext, problem: &dyn Problem, context: Context, granted: Choices) -> Stage {
        self.trials = Some(Trials { context });
        let Some(claim) = &mut self.claim else {
            return Stage::Compiling(Batch::new(Vec::from_iter(problem.variant(&self.info, &self.resolved()))).into());
        };
        claim.progress.granted.get_or_insert(granted);
        self.next_batch(ctx, problem)
    }

    fn next_batch(&mut self, ctx: &DeviceContext, problem: &dyn Problem) -> Stage {
        let (start, title) = (self.resolved(), self.title());
        let Some(Claim { progress, .. }) = &mut self.claim else { return Stage::Done };
        let variants = progress.next_batch(problem, &self.info, [&self.key.configured, &start]);
        if !variants.is_empty() {
            let (device, count) = (&ctx.status().id, variants.len());
            info!(event = "tuning", device, "{device} is tuning {title}: compiling {count} variants to time");
            return Stage::Compiling(Batch::new(variants).into());
        }
        // The problem does not fit the card, which the work itself will report.
        if progress.tried.is_empty() {
            self.claim = None;
            return Stage::Done;
        }
        let Progress { best: Some(Timed { variant, rate }), spent, tried, .. } = progress else {
            return self.give_up(ctx, "no variant works");
        };
        let (device, shown) = (&ctx.status().id, rate.show(problem.workload().measure().unit));
        info!(
            event = "tuned",
            device,
            "{device} has tuned {title} with {} variants in {:.0} s of its time, and reaches {shown} with the {}",
            tried.len(),
            spent.as_secs_f64(),
            variant.description
        );
        let winner =
            Winner { key: self.key.clone(), is_automatic: true, rate: *rate, choices: variant.choices.clone() };
        match tuning_store::store(winner) {
            Ok(()) => Attempt::forget_all(&self.key),
            Err(error) => warn!("the tuning of {title} lasts only until reaperd ends: {error:#}"),
        }
        self.load(problem);
        self.claim = None;
        Stage::Done
    }

    fn give_up(&mut self, ctx: &DeviceContext, cause: &str) -> Stage {
        warn!("{} cannot tune {}: {cause}", ctx.status().id, self.title());
        if let Some(mut claim) = self.claim.take() {
            claim.progress.has_given_up = true;
        }
        Stage::Done
    }

    fn title(&self) -> String {
        self.key.algorithm.clone() + &self.key.size.as_ref().map_or(String::new(), |size| format!(" for {size}"))
    }

    pub fn run(&mut self, ctx: &DeviceContext, problem: &mut dyn Problem) {
        let Stage::Compiling(batch) = mem::replace(&mut self.stage, Stage::Done) else { return };
        ctx.status().set_state(DeviceState::Tuning);
        self.stage = match self.time(ctx, problem, *batch) {
            Ok(()) => self.next_batch(ctx, problem),
            Err(error) => self.give_up(ctx, &format!("{error:#}")),
        };
        self.trials.iter().for_each(|trials| ctx.build_next_in(trials.context.clone()));
    }

    /// A pause or a stop ends the batch, and the variants that are left go into the next one. Fails if the variant
    /// to beat has no memory, since that may pass, and a slower winner would stay.
    fn time(&mut self, ctx: &DeviceContext, problem: &mut dyn Problem, batch: Batch) -> Result<()> {
        let (title, device, unit) = (self.title(), &ctx.status().id, problem.workload().measure().unit);
        let (Some(Claim { progress, .. }), Some(trials)) = (&mut self.claim, &mut self.trials) else { return Ok(()) };
        // Under a load limit, only a part of the time is the card's.
        let load = self.settings.load();
        let (count, mut timed) = (batch.ready.len(), Vec::new());
        for (number, (variant, compiled)) in (1..).zip(batch.ready) {
            if !progress.has_time() || ctx.run_state() != RunState::Run {
                break;
            }
            let began = ctx.now();
            let rate = compiled.and_then(|()| {
                let _attempt = Attempt::begin(&self.key, &variant.description);
                trials.time(ctx, problem, &variant.choices, SPAN.div_f64(load))
            });
            progress.last_trial = (ctx.now() - began).mul_f64(load);
            progress.spent += progress.last_trial;
            if ctx.run_state() == RunState::Stop {
                break;
            } else if number == 1 && rate.as_ref().is_err_and(opencl::is_out_of_memory) {
                return rate.map(drop);
            }
            let outcome = rate.as_ref().map_or_else(|error| format!("it failed: {error:#}"), |rate| rate.show(unit));
            info!(
                event = "tuning",
                device, "{device} is tuning {title}, {number} of {count}: {}: {outcome}", variant.description
            );
            progress.tried.extend(progress.tried.iter().all(|old| old.key != variant.key).then(|| variant.clone()));
            timed.extend(rate.ok().map(|rate| Timed { variant, rate }));
        }
        progress.best = Timed::fastest(timed, MARGIN).or(progress.best.take());
        Ok(())
    }
}
