//! `reaperd ll`

use super::{
    gimps_command::{self, AttributionFlags},
    pool_flags::WrongUsage,
    rig_config::RigConfig,
};
use crate::{
    mersenne::{
        prp::{self, Assignment, Kind, PRP_TESTS},
        queue::{FolderWork, own_folder},
    },
    rig::DeviceSelector,
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The prime exponent of 2^P - 1, from 10000 to 1000000000
    #[arg(value_name = "P")]
    exponent: String,
    /// Keep the checkpoints and the result in this folder. To work through its work file, use `reaperd prp --folder` [default: prp in the state folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The device to use
    #[arg(long, short, value_name = "D", value_delimiter = ',', default_value = "gpu")]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    attribution: AttributionFlags,
    #[command(flatten)]
    rig_config: RigConfig,
}

pub async fn run(args: Args) -> Result<()> {
    let test =
        Assignment::typed(&args.exponent, Kind::LucasLehmer).map_err(|problem| WrongUsage(problem.to_string()))?;
    let folder = args.folder.map_or_else(|| own_folder(PRP_TESTS.name), Ok)?;
    let work = FolderWork { attribution: args.attribution.into(), ..FolderWork::new(&PRP_TESTS, folder) };
    gimps_command::run(prp::task, work, Some(test), args.device, &args.rig_config).await
}
