//! `reaperd status`, `pause`, `resume` and `reload`: clients of the control socket.

use super::output::{say, say_json};
use crate::{
    monitor::{control, snapshot::Snapshot},
    plumbing::text,
};
use anyhow::Result;
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Socket {
    /// The daemon's control socket [default: your own daemon's, or else the service's]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    socket: Socket,
}

impl Socket {
    async fn call(&self, method: &str) -> Result<Value> {
        control::call(self.socket.as_deref(), method).await
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        Ok(serde_json::from_value(self.call("status").await?)?)
    }
}

pub async fn command(socket: Socket, method: &str, done: &str) -> Result<()> {
    socket.call(method).await?;
    say!("{done}")
}

pub async fn status(args: StatusArgs) -> Result<()> {
    if args.json {
        return say_json(&args.socket.call("status").await?);
    }
    let snapshot = args.socket.snapshot().await?;
    say!("reaperd {}, up {}", snapshot.version, text::seconds(snapshot.uptime_seconds))?;
    say!("hashrate  {}", snapshot.speed)?;
    say!("shares    {} | blocks {}", snapshot.shares, snapshot.shares.blocks)?;
    for device in &snapshot.devices {
        let pci = device.pci.as_ref().map_or(String::new(), |pci| format!(", PCI {pci}"));
        say!(
            "device    {}{pci}\n          {}: {}",
            text::printable(&device.name, 80),
            device.condition.state,
            device.speed
        )?;
    }
    for pool in &snapshot.pools {
        let difficulty = pool.difficulty.map_or(String::new(), |value| format!(", difficulty {}", value));
        say!("pool      {} ({}) {}{difficulty} | {}", pool.url, pool.algorithm, pool.state, pool.shares)?;
        if let Some(error) = &pool.last_error {
            say!("          last failure of {}: {error}", pool.failures)?;
        }
    }
    Ok(())
}
