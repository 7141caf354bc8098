//! `reaperd bench`

use super::{
    output::{say, say_json, seconds},
    param_flags::ParamFlags,
    pool_flags::WrongUsage,
    rig_config::{RigConfig, find_devices},
    workloads,
};
use crate::{
    mersenne::{
        factor,
        factor::{Assignment, Benchmark, DEFAULT_WORK},
        prp,
    },
    mining::{
        algorithm,
        pow::{Algorithm, DatasetKey},
        search::{
            bench,
            bench::{BenchPlan, Period, Report, Timing},
        },
    },
    platform::storage,
    rig,
    rig::{Device, DeviceSelector, Threads},
    status::{HASHRATE_UNIT, Rate},
    util::text,
    vanity,
};
use anyhow::{Context, Result, ensure};
use std::{path::PathBuf, time::Duration};

const MAX_KERNEL_BYTES: u64 = 4 << 20;
const DEFAULT_PERIODS: u32 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The proof of work, "factor" for trial factoring, "prp" for probable-prime tests, or "vanity" for the address search
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true, value_parser = workloads::names())]
    algorithm: String,
    /// A GPU's number from 0, "gpu" for the first, "cpu", "opencl:P:D" or a PCI address
    #[arg(long, short, value_name = "D", default_value = "gpu")]
    device: DeviceSelector,
    /// Threads of the "cpu" device [default: one thread per core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// How long to measure, after a short warm-up
    #[arg(long, value_name = "N", default_value = "10", value_parser = seconds)]
    seconds: Duration,
    /// For kawpow and firopow: the block height, which sets the DAG's size and the first period [default: the main chain's in December 2026]
    #[arg(long, value_name = "H")]
    height: Option<u32>,
    /// For kawpow and firopow: how many periods share the time [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    periods: Option<u32>,
    /// For factor and prp: the exponent [default: 136279841]
    #[arg(long, value_name = "P")]
    exponent: Option<u64>,
    /// For factor: search from 2^LO to twice that [default: 76]
    #[arg(long, value_name = "LO")]
    bits: Option<u64>,
    /// For vanity: how many prefixes of 10 characters to look for at once [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=vanity::MAX_PREFIXES as i64))]
    prefixes: Option<u32>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also time this RSHash kernel, which has Reaper's interface, and compare the finds
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    rig_config: RigConfig,
}

impl Args {
    fn device(&self) -> Result<Device> {
        Ok(find_devices(vec![self.device], Threads { count: self.threads.map(usize::from), niceness: 0 })?.remove(0))
    }

    fn refuse_flags_of_other_jobs(&self) -> Result<(), WrongUsage> {
        let [is_factor, is_prp, is_vanity] =
            [factor::MEASURE, prp::MEASURE, vanity::MEASURE].map(|measure| self.names(measure.name));
        let problem = if (is_factor || is_prp || is_vanity)
            && (self.height.or(self.periods).is_some() || self.baseline.is_some())
        {
            "--height, --periods and --baseline are for mining; leave them out"
        } else if !is_factor && (self.bits.is_some() || (!is_prp && self.exponent.is_some())) {
            "--exponent and --bits go with --algorithm factor, and --exponent also with prp"
        } else if !is_vanity && self.prefixes.is_some() {
            "--prefixes goes with --algorithm vanity"
        } else {
            return Ok(());
        };
        Err(WrongUsage(problem.into()))
    }

    fn names(&self, algorithm: &str) -> bool {
        self.algorithm.eq_ignore_ascii_case(algorithm)
    }

    fn assignment(&self) -> Result<Assignment> {
        let bitlo = self.bits.unwrap_or(DEFAULT_WORK.bitlo.into());
        Assignment::new(self.exponent.unwrap_or(DEFAULT_WORK.exponent.into()), bitlo, bitlo.saturating_add(1))
    }

    fn plan(&self, algorithm: Algorithm) -> Result<BenchPlan, WrongUsage> {
        let has_periods = algorithm.schedule.is_some();
        if !has_periods && self.height.or(self.periods).is_some() {
            return Err(WrongUsage(format!(
                "{algorithm} is the same at every height; leave out --height and --periods"
            )));
        }
        let first = self.height.map_or(Ok(DatasetKey::today(algorithm)), |height| DatasetKey::at(algorithm, height));
        let periods = self.periods.unwrap_or(if has_periods { DEFAULT_PERIODS } else { 1 });
        Ok(BenchPlan { first: first.map_err(|error| WrongUsage(error.to_string()))?, periods, span: self.seconds })
    }
}

pub fn run(args: Args) -> Result<()> {
    args.refuse_flags_of_other_jobs()?;
    match algorithm::all().find(|algorithm| args.names(algorithm.name)) {
        Some(algorithm) => mine(algorithm, args),
        None if args.names(vanity::MEASURE.name) => search_addresses(args),
        None if args.names(prp::MEASURE.name) => square(args),
        None => factor(args),
    }
}

fn search_addresses(args: Args) -> Result<()> {
    let report = rig::run_once(&args.device()?, &args.rig_config.settings()?, move |ctx| {
        vanity::bench(ctx, &args.params.0, args.prefixes.unwrap_or(1), args.seconds)
    })?;
    if args.json {
        return say_json(&report);
    }
    let vanity::Benchmark { algorithm, device, device_name, variant, prefixes, seconds, launches_checked, .. } =
        &report;
    let (rate, finds) = (report.keys_per_second.show(vanity::MEASURE.unit), report.finds_verified);
    say!("{algorithm} on {device} ({device_name}): {variant}")?;
    say!("rate      {rate} over {seconds:.1} s, for {prefixes} prefix{}", if *prefixes == 1 { "" } else { "es" })?;
    say!(
        "checked   the self-test passed, so did each of {launches_checked} launches, and the CPU confirmed {finds} finds"
    )
}

fn square(args: Args) -> Result<()> {
    let exponent = prp::check_exponent(args.exponent.unwrap_or(prp::DEFAULT_EXPONENT.into()));
    let exponent = exponent.map_err(|problem| WrongUsage(problem.to_string()))?;
    let report = rig::run_once(&args.device()?, &args.rig_config.settings()?, move |ctx| {
        prp::bench(ctx, &args.params.0, exponent, args.seconds)
    })?;
    if args.json {
        return say_json(&report);
    }
    let prp::Benchmark { algorithm, device, device_name, variant, iterations: steps, seconds, checks_passed, .. } =
        &report;
    say!("{algorithm} on {device} ({device_name}): {variant}")?;
    say!("rate      {:.1} µs per step over {seconds:.1} s, on M{exponent}", report.microseconds_per_step)?;
    let checks = if *checks_passed == 1 { "check" } else { "checks" };
    say!("checked   the self-test passed, and so did {steps} steps in {checks_passed} Gerbicz {checks}")
}

fn factor(args: Args) -> Result<()> {
    let work = args.assignment().map_err(|problem| WrongUsage(problem.to_string()))?;
    let report = rig::run_once(&args.device()?, &args.rig_config.settings()?, move |ctx| {
        factor::bench(ctx, &args.params.0, work, args.seconds)
    })?;
    if args.json {
        return say_json(&report);
    }
    let Benchmark { algorithm, device, device_name, variant, work, seconds, launches_checked, .. } = &report;
    say!("{algorithm} on {device} ({device_name}): {variant}")?;
    say!("rate      {} over {seconds:.1} s, on {work}", report.ghz_days_per_day.show(factor::MEASURE.unit))?;
    say!("tested    {} candidates per second, after the sieve", report.candidates_per_second.show("").trim_end())?;
    say!("checked   the self-test passed, and so did each of {launches_checked} launches")
}

fn mine(algorithm: Algorithm, args: Args) -> Result<()> {
    let plan = args.plan(algorithm)?;
    let read = |path: &PathBuf| {
        storage::read_text(path, MAX_KERNEL_BYTES).with_context(|| format!("cannot read {}", path.display()))
    };
    let baseline = args.baseline.as_ref().map(read).transpose()?;
    let implementation = algorithm::implementation(algorithm);
    let report = rig::run_once(&args.device()?, &args.rig_config.settings()?, move |ctx| {
        bench::run(ctx, implementation, &args.params.0, plan, baseline.as_deref())
    })?;
    if args.json {
        say_json(&report)?
    } else {
        print(&report)?
    }
    ensure!(report.baseline.is_none_or(|baseline| baseline.same_finds), "the two kernels' finds differ");
    Ok(())
}

fn print(report: &Report) -> Result<()> {
    let hashrate = |rate: Rate| rate.show(HASHRATE_UNIT);
    let rates = |Timing { hashes_per_second, median, spread, seconds, .. }: Timing| {
        format!(
            "{} over {seconds:.1} s (median {}, spread {:.1}%)",
            hashrate(hashes_per_second),
            hashrate(median),
            100.0 * spread
        )
    };
    say!("{} on {} ({}): {}", report.algorithm, report.device, report.device_name, report.variant)?;
    say!("rate      {}", rates(report.timing))?;
    for &Period { height, epoch, dag_bytes, hashes_per_second } in &report.periods {
        let (rate, size) = (hashrate(hashes_per_second), text::bytes(dag_bytes));
        say!("period    {rate} from height {height}, on the {size} DAG of epoch {epoch}")?;
    }
    say!("checked   the self-test passed, and the CPU confirmed {} finds", report.finds_verified)?;
    if let Some(baseline) = &report.baseline {
        say!("baseline  {}", rates(baseline.timing))?;
        let finds = if baseline.same_finds { "the same" } else { "DIFFERENT" };
        say!(
            "ratio     {:.2} times the baseline; {} finds compared, {finds}",
            baseline.ratio,
            baseline.finds_compared
        )?;
    }
    if let Some(ceiling) = &report.ceiling {
        let (reads, rate) = (ceiling.reads_per_second.show(""), hashrate(ceiling.hashes_per_second));
        say!("ceiling   {reads} random reads per second allow {rate}; we reach {:.0}%", 100.0 * ceiling.share)?;
    }
    Ok(())
}
