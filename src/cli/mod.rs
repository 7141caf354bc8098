//! The command line: one file a subcommand.

mod bench;
mod check;
mod demo;
mod demo_pool;
mod devices;
mod generate;
mod guards;
mod hash;
mod import;
mod knob_flags;
mod output;
mod remote;
mod run;
mod selftest;
mod top;
mod tune;
mod workloads;

use crate::{
    config::{ConfigError, DEFAULT_PATH},
    daemon::signals,
    log, opencl,
};
use anyhow::Result;
use clap::{Parser, Subcommand};
use std::{io, io::ErrorKind, path::PathBuf};

const FAILURE: u8 = 1;
/// `EX_CONFIG`, on which the unit does not restart.
const BAD_CONFIG: u8 = 78;

/// OpenCL mining daemon for RSHash, SHA-256d and scrypt
#[derive(Parser)]
#[command(name = "reaperd", version, after_help = "Exit status: 0 success, 1 failure, 2 wrong usage, 78 wrong config.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Mine as the config says
    Run(ConfigFile),
    /// Mine against a built-in pool on loopback
    Demo(demo::Args),
    /// Run the demo's pool alone, to try a config against
    DemoPool(demo_pool::Args),
    /// Validate a config without opening any socket
    Check(ConfigFile),
    /// List the devices that can mine
    Devices(devices::Args),
    /// Print a header's hash, most significant digit first
    Hash(hash::Args),
    /// Measure a device's hashrate
    Bench(bench::Args),
    /// Compare each stage of the kernels with the CPU
    Selftest(selftest::Args),
    /// Find and store each device's fastest kernel variant
    Tune(tune::Args),
    /// Show the running daemon's rates, devices and pools
    Status(remote::StatusArgs),
    /// Watch the running daemon live
    Top(remote::Socket),
    /// Stop hashing, but stay connected
    Pause(remote::Socket),
    /// Go on hashing after a pause
    Resume(remote::Socket),
    /// Make the running daemon read its config again
    Reload(remote::Socket),
    /// Print an old Reaper config as TOML
    Import(import::Args),
    /// Write the manual pages and shell completions
    Generate(generate::Args),
}

#[derive(clap::Args)]
struct ConfigFile {
    /// The config file
    #[arg(long, short, value_name = "FILE", default_value = DEFAULT_PATH)]
    config: PathBuf,
}

/// Runs the command line and ends the process.
pub fn main() -> ! {
    let command = Cli::parse().command;
    let code = match start(&command).map_err(Into::into).and_then(|()| dispatch(command)) {
        Ok(()) => 0,
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) => {
            FAILURE
        }
        Err(error) => {
            log::fatal(&format!("{error:#}"));
            if error.is::<ConfigError>() { BAD_CONFIG } else { FAILURE }
        }
    };
    log::flush();
    opencl::exit_past_drivers(code)
}

/// Commands that print a result keep standard output for it.
fn start(command: &Command) -> io::Result<()> {
    let serves = matches!(command, Command::Run(_) | Command::Demo(_) | Command::DemoPool(_));
    if serves || matches!(command, Command::Top(_)) {
        signals::take_over(matches!(command, Command::Run(_)))?;
    }
    if serves { log::start(io::stdout()) } else { log::start(io::stderr()) }
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Run(file) => block_on(run::run(file.config)),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::DemoPool(args) => block_on(demo_pool::run(args)),
        Command::Check(file) => check::run(&file.config),
        Command::Devices(args) => devices::run(args),
        Command::Hash(args) => hash::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Selftest(args) => selftest::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Status(args) => block_on(remote::status(args)),
        Command::Top(socket) => block_on(top::run(socket)),
        Command::Pause(socket) => block_on(remote::command(socket, "pause", "paused")),
        Command::Resume(socket) => block_on(remote::command(socket, "resume", "resumed")),
        Command::Reload(socket) => block_on(remote::command(socket, "reload", "reloaded")),
        Command::Import(args) => import::run(args),
        Command::Generate(args) => generate::run(args, <Cli as clap::CommandFactory>::command()),
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
