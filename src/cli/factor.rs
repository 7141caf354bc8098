//! `reaperd factor`

use super::{
    gimps_command::{self, AttributionFlags},
    pool_flags::WrongUsage,
    rig_config::RigConfig,
};
use crate::{
    mersenne::{
        factor::{self, Assignment, FACTORING},
        queue::{FolderWork, own_folder},
    },
    rig::DeviceSelector,
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(override_usage = "reaperd factor [OPTIONS] <P> <LO> <HI>\n       reaperd factor [OPTIONS] --folder <DIR>")]
pub struct Args {
    /// The prime exponent of 2^P - 1, from 100000 to 2^32
    #[arg(value_name = "P", required_unless_present = "folder", requires_all = ["bitlo", "bithi"])]
    exponent: Option<String>,
    /// Search from 2^LO
    #[arg(value_name = "LO")]
    bitlo: Option<String>,
    /// Search up to 2^HI, at most 2^95
    #[arg(value_name = "HI")]
    bithi: Option<String>,
    /// Work through DIR/worktodo.txt and any numbered work files there, and append to DIR/results.json.txt or the results file of that number
    #[arg(long, value_name = "DIR", conflicts_with = "exponent")]
    folder: Option<PathBuf>,
    /// Whether a line of the work file ends with the first bit level that holds a factor
    #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, conflicts_with = "exponent")]
    stop_after_factor: bool,
    /// A device to use; may be repeated, and they share each assignment
    #[arg(long, short, value_name = "D", value_delimiter = ',', default_value = "gpu")]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    attribution: AttributionFlags,
    #[command(flatten)]
    rig_config: RigConfig,
}

impl Args {
    pub fn must_give_a_result(&self) -> bool {
        self.folder.is_none()
    }
}

pub async fn run(args: Args) -> Result<()> {
    let typed = args.exponent.zip(args.bitlo).zip(args.bithi);
    let single = typed.map(|((exponent, bitlo), bithi)| Assignment::parse(&exponent, &bitlo, &bithi)).transpose();
    let single = single.map_err(|problem| WrongUsage(problem.to_string()))?;
    let folder = args.folder.map_or_else(|| own_folder(FACTORING.name), Ok)?;
    let work = FolderWork {
        stop_after_factor: args.stop_after_factor,
        attribution: args.attribution.into(),
        ..FolderWork::new(&FACTORING, folder)
    };
    gimps_command::run(factor::task, work, single, args.device, &args.rig_config).await
}
