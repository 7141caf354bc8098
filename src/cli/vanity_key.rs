//! `reaperd vanity-key`

use super::pool_flags::WrongUsage;
use crate::vanity::{self, AlreadyUsed, Combination, KeyWriter};
use anyhow::Result;
use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};
use tracing::warn;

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
    /// Write private keys to this file, with mode 0600, and print only what is public; nothing in it is overwritten
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write one JSON object on each line
    #[arg(long)]
    pub json: bool,
}

impl KeyOutput {
    pub fn open(&self) -> Result<KeyWriter> {
        KeyWriter::open(self.output.as_deref().filter(|path| *path != "-"), self.json)
    }
}

/// The path to open, where `-` means standard input.
pub fn or_standard_input(path: &Path) -> &Path {
    if path != "-" {
        return path;
    } else if io::stdin().is_terminal() {
        warn!("reading from the terminal; paste the lines, and then press Ctrl-D");
    }
    "/dev/stdin".as_ref()
}

pub fn run(Args { action }: Args) -> Result<()> {
    vanity::forbid_core_dumps()?;
    match action {
        Action::New(output) => match &output.output {
            Some(path) if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) => {
                Err(WrongUsage(format!("{} is not empty; each key needs a file of its own", path.display())).into())
            }
            _ => vanity::new_owner_key(output.open()?),
        },
        Action::Combine { owner, partial, output } => {
            let partial = or_standard_input(partial.as_deref().unwrap_or("-".as_ref()));
            let refusal = |problem: anyhow::Error| anyhow::Error::new(WrongUsage(format!("{problem:#}")));
            let written = Combination::read(&owner, partial).map_err(refusal)?.write(output.open()?);
            written.map_err(|problem| if problem.is::<AlreadyUsed>() { refusal(problem) } else { problem })
        }
    }
}
