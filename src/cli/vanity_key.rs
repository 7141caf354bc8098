//! `reaperd vanity-key`

use super::pool_flags::WrongUsage;
use crate::{
    vanity,
    vanity::{Combination, Outlet},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key pair; keep the private key, and give the public key to whoever searches
    New(KeyOutput),
    /// Join your private key with the partial key that the search found
    Combine {
        /// The file that holds what `reaperd vanity-key new` wrote; it is marked as used
        #[arg(value_name = "KEY_FILE")]
        owner: PathBuf,
        /// The file that holds the address and the partial key [default: standard input]
        #[arg(value_name = "PARTIAL_FILE")]
        partial: Option<PathBuf>,
        #[command(flatten)]
        output: KeyOutput,
    },
}

#[derive(clap::Args)]
pub struct KeyOutput {
    /// Append private keys to this file, with mode 0600, and print only what is public
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write one JSON object on each line
    #[arg(long)]
    pub json: bool,
}

impl KeyOutput {
    pub fn open(&self) -> Result<Outlet> {
        Outlet::open(self.output.as_deref(), self.json)
    }
}

pub fn run(Args { action }: Args) -> Result<()> {
    vanity::forbid_core_dumps()?;
    match action {
        Action::New(output) => match &output.output {
            Some(path) if path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() > 0) => {
                Err(WrongUsage(format!("{} is not empty; each key needs a file of its own", path.display())).into())
            }
            _ => vanity::new_owner_key(output.open()?),
        },
        Action::Combine { owner, partial, output } => {
            let partial = partial.filter(|path| path != "-").unwrap_or("/dev/stdin".into());
            let combination =
                Combination::read(&owner, &partial).map_err(|problem| WrongUsage(format!("{problem:#}")))?;
            combination.write(output.open()?)
        }
    }
}
