//! `reaperd tune`

use super::output::{say, seconds};
use crate::{
    config::DeviceSelector,
    mining::{algorithm, pow::Algorithm, search},
    plumbing::text::hashrate,
    rig::tune,
};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// A device to tune; may be repeated
    #[arg(long, value_name = "D", default_value = "gpu")]
    device: Vec<DeviceSelector>,
    /// Tune one algorithm only
    #[arg(long, ignore_case = true)]
    algorithm: Option<Algorithm>,
    /// How long to measure each variant
    #[arg(long, value_name = "N", default_value = "2", value_parser = seconds)]
    seconds: Duration,
}

pub fn run(args: Args) -> Result<()> {
    for device in search::select(&args.device, None)?.devices {
        let info =
            device.opencl().context("the cpu device has nothing to tune; it picks its instructions by itself")?;
        for algorithm in args.algorithm.map_or(algorithm::all().collect(), |algorithm| vec![algorithm]) {
            say!("{algorithm} on {device}")?;
            let bar = ProgressBar::new(1)
                .with_style(ProgressStyle::with_template("  {bar:40} {pos}/{len} variants, {elapsed}")?);
            bar.enable_steady_tick(Duration::from_millis(250));
            let winner = tune::run(info, algorithm::recipe(algorithm), args.seconds, &mut |trial| {
                bar.set_length(trial.planned as u64);
                bar.set_position(trial.done as u64);
                bar.suspend(|| match trial.rate {
                    Ok(rate) => say!("  {:>11}  {}", hashrate(rate), trial.variant),
                    Err(error) => say!("  {:>11}  {}: {error:#}", "failed", trial.variant),
                })
            });
            bar.finish_and_clear();
            let winner = winner?;
            let gain = winner
                .default_rate
                .map_or(String::new(), |rate| format!(", {:.1}% over the default", 100.0 * (winner.rate / rate - 1.0)));
            say!("  best: {}{gain}; stored in {}", winner.variant, winner.stored_in.display())?;
        }
    }
    Ok(())
}
