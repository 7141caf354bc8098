//! `reaperd vanity`

use super::{
    output::say,
    pool_flags::WrongUsage,
    progress::ProgressView,
    rig_config::RigConfig,
    vanity_key::{KeyOutput, or_standard_input},
    vanity_odds::{Odds, progress},
};
use crate::{
    log,
    platform::{signals, storage},
    rig::{DeviceRequest, DeviceSelector, Rig, Selection, Task, TaskDevices, Threads},
    status::{DeviceState, Rate},
    util::{background, text},
    vanity::{self, MAX_LIST_BYTES, Owner, PrefixOptions, RateTimer, Tally, Targets, VanityTask},
};
use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanCount;
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};
use tokio::time::sleep;
use tracing::{info, warn};

const TICK: Duration = Duration::from_millis(20);
/// How long to wait for the devices to wipe their keys, and then again for the output to be written.
const STOP_TIMEOUT: Duration = Duration::from_millis(1200);

#[derive(clap::Args)]
pub struct Args {
    /// How the address starts: with 1 for P2PKH, 3 for P2SH-P2WPKH, or bc1q for bech32. A ? is any character. A * is any run of characters, and makes the text match the whole address
    #[arg(value_name = "PREFIX", required_unless_present = "input")]
    prefixes: Vec<String>,
    /// Read more prefixes from this file, one on each line
    #[arg(long, short, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Stop after this many results for each prefix
    #[arg(long, short = 'n', value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Accept capitals and small letters alike
    #[arg(long)]
    ignore_case: bool,
    /// Make uncompressed keys, for very old wallets; only for prefixes that start with 1
    #[arg(long)]
    uncompressed: bool,
    /// Search for somebody else, who made this key with `reaperd vanity-key new`, and find only a partial key
    #[arg(long, value_name = "HEX")]
    public_key: Option<String>,
    /// Print the exact odds and the time on this machine, and make no key
    #[arg(long, conflicts_with = "output")]
    estimate: bool,
    #[command(flatten)]
    output: KeyOutput,
    /// A device to use; may be repeated [default: every GPU, or else "cpu"]
    #[arg(long, short, value_name = "D", value_delimiter = ',')]
    device: Vec<DeviceSelector>,
    /// Threads of the "cpu" device [default: one thread per core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    rig_config: RigConfig,
}

impl Args {
    fn targets(&self) -> Result<(Targets, Option<Owner>)> {
        let owner = self.public_key.as_deref().map(Owner::parse).transpose()?;
        let read = |path: &PathBuf| {
            let name = text::printable(&path.to_string_lossy(), 200);
            storage::read_text(or_standard_input(path), MAX_LIST_BYTES)
                .with_context(|| format!("cannot read {name}"))
                .map(|text| (name, text))
        };
        let list = self.input.as_ref().map(read).transpose()?;
        let options = PrefixOptions { ignores_case: self.ignore_case, is_uncompressed: self.uncompressed };
        let targets =
            Targets::new(&self.prefixes, list.as_ref().map(|(name, text)| (&**name, &**text)), options, self.count)?;
        ensure!(
            owner.is_none() || (targets.open(), self.count) == (1, 1),
            "--public-key takes one prefix and gives one result, because one final key would give away any other that \
             was made from the same public key"
        );
        Ok((targets, owner))
    }

    fn devices(&self, configured: Threads) -> Result<(Selection, Vec<DeviceSelector>)> {
        let threads = Threads { count: self.threads.map(usize::from).or(configured.count), ..configured };
        let select =
            |selectors: Vec<_>| Ok((DeviceRequest { selectors: selectors.clone(), threads }.select()?, selectors));
        if !self.device.is_empty() {
            return select(self.device.clone());
        }
        select(vec![DeviceSelector::AllGpus]).or_else(|_: anyhow::Error| {
            warn!("no GPU was found, so the search runs on the CPU, which is far slower; `reaperd devices` says why");
            select(vec![DeviceSelector::Cpu])
        })
    }
}

pub async fn run(args: Args) -> Result<()> {
    vanity::forbid_core_dumps()?;
    let settings = args.rig_config.settings()?;
    let (targets, owner) = args.targets().map_err(|problem| WrongUsage(format!("{problem:#}")))?;
    let odds = Odds::of(&targets);
    if !args.estimate {
        odds.refuse_if_infeasible()?;
        log::configure(log::Settings::DEFAULT);
        info!("{}", odds.describe());
    } else if !args.output.json {
        say!("odds  {}", odds.describe())?;
    }
    let (selection, devices) = args.devices(settings.threads)?;
    let mut rig = Rig::new();
    settings.check_any_enabled(&selection)?;
    let task = VanityTask::new(targets, owner, (!args.estimate).then(|| args.output.open()).transpose()?);

    signals::defer_stops();
    rig.configure(Some(selection), settings, vec![TaskDevices { task: task.clone(), devices }])?;
    let watched = watch(&mut rig, &task, (!args.estimate).then_some(&odds)).await;

    rig.stop();
    background::wait_until(STOP_TIMEOUT, || rig.has_stopped()).await;
    task.close(STOP_TIMEOUT)?;
    match (watched?, task.tally()) {
        (Some(rate), _) => odds.print_estimate(rate, args.output.json),
        _ if args.estimate => bail!("stopped before the rate was measured"),
        (None, Tally { results, keys, expected, open, .. }) => {
            let time = text::seconds(rig.status.started.elapsed().as_secs_f64());
            let summary = format!("found {results} in {time}, after trying {} keys", HumanCount(keys as u64));
            let average = odds.is_comparable(open).then(|| format!(", where the odds give {expected:.1} on average"));
            let cause = task.stop_reason().map_or(String::new(), |stop_reason| format!(", because {stop_reason}"));
            ensure!(open == 0, "stopped before the end{cause}: {summary}{}", average.unwrap_or_default());
            info!("{summary}");
            Ok(())
        }
    }
}

/// Supervises the search until it ends or a signal comes. For `--estimate` there are no `odds`, and the rate is
/// returned as soon as it is known.
async fn watch(rig: &mut Rig, task: &VanityTask, odds: Option<&Odds>) -> Result<Option<Rate>> {
    let (mut view, mut timer, mut has_warned) = (ProgressView::new()?, RateTimer::new(Instant::now()), false);
    while !task.is_over() && task.stop_reason().is_none() && !signals::take_stop() {
        ensure!(rig.supervise(), "no working device is left");
        let tally = task.tally();
        let is_busy = |state: DeviceState| state == DeviceState::Working || !state.is_healthy();
        let is_steady = rig.status.devices.lock().iter().all(|device| is_busy(device.state()));
        match (timer.poll(Instant::now(), is_steady, tally), odds) {
            (Some(rate), None) => return Ok(Some(rate)),
            (Some(rate), Some(odds)) => {
                odds.refuse_if_too_slow(&tally, rate)?;
                if !std::mem::replace(&mut has_warned, true) {
                    odds.warn_if_hardest_is_infeasible(rate);
                }
            }
            (None, Some(_)) if tally.keys > 0.0 => {
                let (chance, words) = progress(&tally, task.status().meter.lock().read(Instant::now()).rates.last_10s);
                view.show_message(chance, words);
            }
            (None, _) => {}
        }
        sleep(TICK).await;
    }
    Ok(None)
}
