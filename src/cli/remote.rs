//! `reaperd status`, `pause`, `resume`, `switch`, `reload` and `stop`: clients of the control socket.

use super::{
    output::{say, say_json},
    view::page,
};
use crate::{
    monitor::{
        control::{self, Parameters},
        snapshot::Snapshot,
    },
    rig::DeviceSelector,
    util::text,
};
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::PathBuf;

const STATUS_COLUMNS: usize = 100;

#[derive(clap::Args)]
pub struct Socket {
    /// The daemon's control socket [default: your own daemon's, or else the service's, or else that of a running factor, prp or ll command]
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

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// A device or a task [default: everything]
    #[arg(group = "scope")]
    name: Option<String>,
    /// Apply it only to this device
    #[arg(long, short, value_name = "D", group = "scope")]
    device: Option<String>,
    /// Apply it only to this task
    #[arg(long, short, value_name = "NAME", group = "scope")]
    task: Option<String>,
    #[command(flatten)]
    socket: Socket,
}

#[derive(clap::Args)]
pub struct SwitchArgs {
    /// The pool's name, its number as `status` shows it, or its URL
    pool: String,
    /// The pool's task, if several have such a pool
    #[arg(long, short, value_name = "NAME")]
    task: Option<String>,
    #[command(flatten)]
    socket: Socket,
}

impl Socket {
    async fn call(&self, method: &str, parameters: Parameters) -> Result<Value> {
        control::call(self.socket.as_deref(), method, parameters).await
    }

    pub async fn snapshot(&self, history: usize) -> Result<Snapshot> {
        let status = self.call("status", Parameters { history, ..Parameters::default() }).await?;
        serde_json::from_value(status).context("the daemon is of another release; restart it, or use --json")
    }

    /// Returns the lines in which the daemon says what it did.
    pub async fn command(&self, method: &str, parameters: Parameters) -> Result<Vec<String>> {
        let lines = self.call(method, parameters).await?;
        Ok(serde_json::from_value(lines).unwrap_or_default())
    }

    async fn command_and_say(&self, method: &str, parameters: Parameters, done: &str) -> Result<()> {
        let lines = self.command(method, parameters).await?;
        say!("{done}")?;
        lines.iter().try_for_each(|line| say!("  {}", text::printable(line, 400)))
    }
}

pub async fn pause_or_resume(ScopeArgs { name, device, task, socket }: ScopeArgs, method: &str) -> Result<()> {
    // The config refuses a task that has a device's name, so this is not ambiguous.
    let (device, task) = match name {
        Some(name) if name.parse::<DeviceSelector>().is_ok() => (Some(name), None),
        Some(name) => (None, Some(name)),
        None => (device, task),
    };
    let what = device.as_ref().or(task.as_ref()).map_or(String::new(), |name| format!(" {name}"));
    socket
        .command_and_say(method, Parameters { device, task, ..Parameters::default() }, &format!("{method}d{what}"))
        .await
}

pub async fn switch(SwitchArgs { pool, task, socket }: SwitchArgs) -> Result<()> {
    socket.command_and_say("switch", Parameters { pool: Some(pool), task, ..Parameters::default() }, "switched").await
}

pub async fn reload(socket: Socket) -> Result<()> {
    socket.command_and_say("reload", Parameters::default(), "reloaded").await
}

pub async fn stop(Socket { socket }: Socket) -> Result<()> {
    control::stop(socket.as_deref()).await?;
    say!("stopped")
}

pub async fn status(args: StatusArgs) -> Result<()> {
    if args.json {
        return say_json(&args.socket.call("status", Parameters::default()).await?);
    }
    let terminal = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    let width = terminal.unwrap_or(STATUS_COLUMNS).min(STATUS_COLUMNS);
    say!("{}", page::render(&args.socket.snapshot(0).await?, width))
}
