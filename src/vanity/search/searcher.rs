//! Keeps a device busy with checked launches.

use super::checks::Audit;
use super::checks::check_report;
use super::config::KernelConfig;
use super::cpu::CpuWalker;
use super::kernels::Kernels;
use super::lanes::Lanes;
use super::self_test::SelfTest;
use super::walk::Hit;
use super::walk::Launch;
use super::walk::Report;
use super::walk::Shape;
use super::walk::Walker;
use super::walk::Witness;
use crate::compute::FailedCheck;
use crate::compute::LaunchSizer;
use crate::rig::Device;
use crate::rig::DeviceContext;
use crate::rig::RunState;
use crate::rig::params::Choices;
use crate::status::DeviceState;
use crate::status::Measure;
use crate::vanity::address::Digest;
use crate::vanity::keys::leaving_no_trace;
use crate::vanity::prefix::Form;
use crate::vanity::prefix::Sweep;
use crate::vanity::split::Owner;
use anyhow::Context;
use anyhow::Result;
use anyhow::ensure;
use bitcoin::secp256k1::SecretKey;
use std::collections::BTreeMap;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::time::Instant;

pub const MEASURE: Measure = Measure { name: "vanity", unit: "key/s" };
/// A step cannot be cut short. Where one step of every lane would take longer than this, fewer lanes walk.
const MAX_STEP: Duration = Duration::from_millis(400);
/// Keeps a place within 32 bits.
const MAX_STEPS: u32 = 1 << 16;
/// Launches for easy prefixes are cut down to this many finds, because the CPU derives each again.
const DEFAULT_FINDS: f64 = 1024.0;
const MAX_FINDS_DERIVED: usize = 4096;

/// Whoever the search is for.
pub trait Quarry {
    /// What the next launch looks for. `None` ends the search.
    fn next_sweep(&mut self) -> Option<Arc<Sweep>>;
    fn offer(&mut self, form: Form, find: Find) -> Result<()>;
    /// After each launch's offers, whatever came of them. `keys` is zero if the launch failed a check.
    fn settle(&mut self, form: Form, keys: u64);
}

/// A key in the table, whose digest the CPU has derived.
pub struct Find<'a> {
    pub digest: Digest,
    hit: Hit,
    lanes: &'a mut Lanes,
}

impl Find<'_> {
    /// The lane's other finds are dropped, and it starts anew.
    pub fn into_key(self) -> Result<SecretKey> {
        self.lanes.release(self.hit)
    }
}

pub struct Searcher {
    /// For each slot. They come first, to be wiped even if releasing the device hangs.
    lanes: Vec<Lanes>,
    walker: Box<dyn Walker>,
    shape: Shape,
    /// Counts the steps of all lanes.
    sizer: LaunchSizer,
    audits: BTreeMap<Form, Audit>,
    /// The most lanes that each slot has run.
    widths: Vec<u32>,
    is_warm: bool,
}

struct Flight {
    slot: usize,
    launch: Launch,
    witness: Hit,
    queued: Instant,
}

impl Searcher {
    /// Builds a kernel for each form, and has it pass the self-test.
    pub fn new(ctx: &DeviceContext, choices: &Choices, forms: &[Form], owner: Option<Owner>) -> Result<Self> {
        ctx.status().set_state(DeviceState::Starting);
        let settings = ctx.settings();
        let walker = ctx.timed(settings.build_timeout(), || {
            let mut walker: Box<dyn Walker> = match *ctx.device() {
                Device::Cpu { threads, niceness } => Box::new(CpuWalker::new(threads, niceness)?),
                Device::OpenCl(ref info) => {
                    Box::new(Kernels::new(info, KernelConfig::for_device(ctx, info, choices)?)?)
                }
            };
            let test = SelfTest::new(walker.shape())?;
            for &form in forms {
                walker.build(form)?;
                test.run(&mut *walker, form).with_context(|| format!("the vanity self-test for {form} failed"))?;
            }
            anyhow::Ok(walker)
        })?;
        let shape = walker.shape();
        Ok(Self {
            walker,
            shape,
            lanes: (0..shape.slots).map(|_| Lanes::new(shape, owner)).collect(),
            sizer: LaunchSizer::new(shape.group..=u32::MAX, settings.launch),
            audits: BTreeMap::new(),
            widths: vec![0; shape.slots],
            is_warm: false,
        })
    }

    pub fn describe(&self) -> String {
        self.walker.describe()
    }

    /// Until the quarry has no sweep, or the guard has another order than to go. After an error it must be dropped.
    pub fn run(&mut self, ctx: &DeviceContext, quarry: &mut dyn Quarry) -> Result<()> {
        let time_limit = ctx.settings().hang_timeout;
        let (mut flights, mut is_open) = (VecDeque::<Flight>::new(), true);
        loop {
            while is_open && flights.len() < if ctx.is_throttled() { 1 } else { self.shape.slots } {
                let sweep = (ctx.run_state() == RunState::Run).then(|| quarry.next_sweep()).flatten();
                is_open = sweep.is_some();
                let slot = flights.back().map_or(0, |last| (last.slot + 1) % self.shape.slots);
                flights.extend(sweep.map(|sweep| self.start(ctx, slot, sweep)).transpose()?);
            }
            let Some(flight) = flights.pop_front() else { return Ok(()) };
            let Flight { slot, ref launch, queued, .. } = flight;
            let report = ctx.timed(time_limit, || self.walker.finish(slot, launch))?;
            let busy = queued.elapsed();
            self.sizer.finished(launch.lanes * launch.steps, queued, Instant::now());
            let checked = leaving_no_trace(|| self.harvest(&flight, &report, quarry));
            quarry.settle(launch.sweep.form, checked.as_ref().map_or(0, |&keys| keys));
            ctx.count(MEASURE, checked?);
            self.lanes[slot].advance(launch.lanes, launch.steps);
            ctx.throttle(busy);
        }
    }

    /// The lanes and the steps of the next launch.
    fn size(&self, sweep: &Sweep) -> (u32, u32) {
        let by_finds = (DEFAULT_FINDS / sweep.report_chance[1] / f64::from(self.shape.keys_per_step())) as u32;
        let lanes = self.sizer.count_lasting(MAX_STEP).min(self.shape.max_lanes).min(by_finds);
        let lanes = (lanes - lanes % self.shape.group).max(self.shape.group);
        (lanes, (self.sizer.next_count().min(by_finds) / lanes).clamp(1, MAX_STEPS))
    }

    fn start(&mut self, ctx: &DeviceContext, slot: usize, sweep: Arc<Sweep>) -> Result<Flight> {
        let (lanes, steps) = self.size(&sweep);
        // The rate means little while lanes are still being added.
        self.is_warm |= lanes <= self.widths[slot];
        self.widths[slot] = self.widths[slot].max(lanes);
        ctx.status().set_state(if self.is_warm { DeviceState::Working } else { DeviceState::Starting });

        let renewed = self.lanes[slot].renew(lanes)?;
        let witness = Hit { lane: fastrand::u32(..lanes), place: fastrand::u32(..steps * self.shape.keys_per_step()) };
        let digest = sweep.form.kind.digest(&leaving_no_trace(|| self.lanes[slot].public_key(witness))?);
        let launch = Launch { witness: Witness::of(sweep.form, &digest), sweep, lanes, steps };
        ctx.timed(ctx.settings().hang_timeout, || {
            for run in renewed.chunk_by(|(lane, _), (next, _)| lane + 1 == *next) {
                self.walker.place(slot, run[0].0, &Vec::from_iter(run.iter().map(|&(_, centre)| centre)))?;
            }
            self.walker.start(slot, &launch)
        })?;
        Ok(Flight { slot, launch, witness, queued: Instant::now() })
    }

    /// Checks a launch and offers its finds. Returns how many keys it tried.
    fn harvest(&mut self, flight: &Flight, report: &Report, quarry: &mut dyn Quarry) -> Result<u64> {
        let (Flight { launch, witness, .. }, lanes) = (flight, &mut self.lanes[flight.slot]);
        let Sweep { form, ref table, report_chance: [min_chance, _], .. } = *launch.sweep;
        let keys_per_lane = launch.steps * self.shape.keys_per_step();
        check_report(launch, keys_per_lane, *witness, report)?;
        let (mut derived, mut in_table) = (0, report.find_count);
        for &hit in &report.hits {
            if lanes.is_spent(hit.lane) || derived == MAX_FINDS_DERIVED {
                continue;
            }
            derived += 1;
            let digest = form.kind.digest(&lanes.public_key(hit)?);
            if table.holds(form.kind, &digest) {
                quarry.offer(form, Find { digest, hit, lanes })?;
            } else {
                ensure!(launch.wants(&digest), FailedCheck("it reported a key that does not match".into()));
                in_table -= 1;
            }
        }
        let keys = u64::from(launch.lanes) * u64::from(keys_per_lane);
        self.audits.entry(form).or_default().add(keys as f64 * min_chance, in_table)?;
        Ok(keys)
    }
}
