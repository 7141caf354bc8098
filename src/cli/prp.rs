//! `reaperd prp` and `reaperd verify-proof`

use super::{
    gimps_command::{self, AttributionFlags},
    output::say,
    pool_flags::WrongUsage,
    progress::ProgressView,
    rig_config::{RigConfig, find_devices},
};
use crate::{
    log,
    mersenne::{
        prp::{self, Assignment, Kind, PRP_TESTS, Proof, ResidueType},
        queue::{FolderWork, own_folder},
    },
    rig::{self, DeviceContext, DeviceSelector},
    status::Eta,
};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(override_usage = "reaperd prp [OPTIONS] <P>\n       reaperd prp [OPTIONS] --folder <DIR>")]
pub struct Args {
    /// The prime exponent of 2^P - 1, from 10000 to 1000000000
    #[arg(value_name = "P", required_unless_present = "folder")]
    exponent: Option<String>,
    /// Keep the checkpoints and the proofs in this folder. Without P, also work through DIR/worktodo.txt and any numbered work files there, and append to DIR/results.txt or the results file of that number [default: prp in the state folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Make a proof that is 2^N times quicker to check than the test, for which about 2^N numbers are kept on disk. N is at most 12, and 0 makes no proof [default: 10 for P near 100 million]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(prp::MAX_POWER)))]
    proof_power: Option<u32>,
    /// Only print the res64 after this many squarings, and write no file
    #[arg(long, value_name = "N", requires = "exponent", conflicts_with_all = ["folder", "proof_power"], value_parser = clap::value_parser!(u32).range(..=2_000_000_000))]
    steps: Option<u32>,
    /// A device to use; may be repeated, and each takes an assignment of its own
    #[arg(long, short, value_name = "D", value_delimiter = ',', default_value = "gpu")]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    attribution: AttributionFlags,
    #[command(flatten)]
    rig_config: RigConfig,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A proof of version 2, from any program
    file: PathBuf,
    /// A GPU's number from 0, "gpu" for the first, "opencl:P:D" or a PCI address
    #[arg(long, short, value_name = "D", default_value = "gpu")]
    device: DeviceSelector,
    #[command(flatten)]
    rig_config: RigConfig,
}

impl Args {
    pub fn must_give_a_result(&self) -> bool {
        self.exponent.is_some()
    }

    pub fn has_work_to_save(&self) -> bool {
        self.steps.is_none()
    }

    fn test(&self) -> Result<Option<Assignment>> {
        let test = self
            .exponent
            .as_deref()
            .map(|exponent| Assignment::typed(exponent, Kind::Prp(ResidueType::One)))
            .transpose()?;
        test.as_ref().zip(self.proof_power).map_or(Ok(()), |(test, power)| prp::check_power(test.exponent, power))?;
        Ok(test)
    }
}

pub async fn run(args: Args) -> Result<()> {
    let single = args.test().map_err(|problem| WrongUsage(problem.to_string()))?;
    if let Some((&Assignment { exponent, .. }, steps)) = single.as_ref().zip(args.steps) {
        return print_res64(args.device, &args.rig_config, move |ctx, show| prp::res64_at(ctx, exponent, steps, show));
    }
    let folder = args.folder.map_or_else(|| own_folder(PRP_TESTS.name), Ok)?;
    let work = FolderWork {
        proof_power: args.proof_power,
        attribution: args.attribution.into(),
        ..FolderWork::new(&PRP_TESTS, folder)
    };
    gimps_command::run(prp::task, work, single, args.device, &args.rig_config).await
}

pub fn verify(args: VerifyArgs) -> Result<()> {
    let proof = Proof::read(&args.file).with_context(|| format!("cannot use {} as a proof", args.file.display()))?;
    print_res64(vec![args.device], &args.rig_config, move |ctx, show| prp::verify_proof(ctx, &proof, show))
}

/// Runs `work` on the first of the devices, and prints the res64 that it returns.
fn print_res64(
    selectors: Vec<DeviceSelector>,
    rig_config: &RigConfig,
    work: impl FnOnce(&DeviceContext, &mut dyn FnMut(u32, u32)) -> Result<String> + Send + 'static,
) -> Result<()> {
    ensure!(!selectors.contains(&DeviceSelector::Cpu), WrongUsage(PRP_TESTS.needs_opencl.into()));
    let settings = rig_config.settings()?;
    let device = find_devices(selectors, Default::default())?.remove(0);
    log::configure(log::Settings::DEFAULT);
    let res64 = rig::run_once(&device, &settings, move |ctx| {
        let (mut view, mut eta) = (ProgressView::new()?, Eta::default());
        work(ctx, &mut |iteration, steps| {
            let progress = eta.update(iteration.into(), steps.into(), true, ctx.now());
            view.show_message(progress.done, format!("{progress}, at iteration {iteration} of {steps}"));
        })
    })?;
    say!("{res64}")
}
