//! The command line. [`main`] hides secret arguments, sets up signals and the log, and dispatches to one file for each
//! subcommand. Flags that several subcommands share are in `pool_flags`, `rig_flags`, `param_flags`, `rig_config` and `workloads`.
//! `foreign_line` first rewrites other miners' flags, by the table in `foreign_flags`.
//! `remote` and `top` are clients of a running daemon, and `view` draws its status for them.

mod bench;
mod check;
mod coins;
mod demo;
mod demo_pool;
mod devices;
mod doctor;
mod factor;
mod flag_order;
mod foreign_flags;
mod foreign_line;
mod generate;
mod gimps_command;
mod hash;
mod import;
mod init;
mod ll;
mod output;
mod param_flags;
mod pool_flags;
mod progress;
mod prp;
mod remote;
mod rig_config;
mod rig_flags;
mod run;
mod secret_arguments;
mod selftest;
mod top;
mod tune;
mod vanity;
mod vanity_key;
mod vanity_odds;
mod view;
mod workloads;

use crate::{
    compute,
    config::ConfigError,
    log, opencl,
    platform::{arguments, signals},
};
use anyhow::Result;
use clap::{Parser, Subcommand};
use pool_flags::{BareFile, WrongUsage};
use std::io::{self, ErrorKind};

const FAILURE: u8 = 1;
const WRONG_USAGE: u8 = 2;
/// `EX_CONFIG`. The systemd unit does not restart the daemon after this status.
const BAD_CONFIG: u8 = 78;

/// OpenCL mining daemon for KawPow, FiroPoW, Quantus, Autolykos 2, RSHash, SHA-256d and scrypt, which also factors and tests Mersenne numbers and searches for vanity addresses
#[derive(Parser)]
#[command(name = "reaperd", version, after_help = "Exit status: 0 success, 1 failure, 2 wrong usage, 78 wrong config.")]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Do the work that the config or the flags name; this is also the default
    #[command(after_long_help = foreign_flags::help())]
    Run(run::Args),
    /// Write a commented config from the same flags
    Init(init::Args),
    /// Mine against a built-in pool on loopback
    Demo(demo::Args),
    /// Run the demo's pool alone, to try a config against
    DemoPool(demo_pool::Args),
    /// Validate a config and, with --connect, try its pools
    Check(check::Args),
    /// List the devices that can mine
    Devices(devices::Args),
    /// Print a header's hash, most significant digit first, and below it any mix hash
    Hash(hash::Args),
    /// Search for factors of a Mersenne number, or work through a GIMPS work file
    Factor(factor::Args),
    /// Test whether a Mersenne number is a probable prime, or work through a GIMPS work file
    Prp(prp::Args),
    /// Test whether a Mersenne number is prime, by the Lucas-Lehmer test
    Ll(ll::Args),
    /// Check the proof of a probable-prime test, and print its res64
    VerifyProof(prp::VerifyArgs),
    /// Search for a Bitcoin address that starts with a text of your choice
    Vanity(vanity::Args),
    /// Have somebody else search for your address, without their learning its key
    VanityKey(vanity_key::Args),
    /// Measure a device's rate
    Bench(bench::Args),
    /// Compare each stage of the kernels with the CPU
    Selftest(selftest::Args),
    /// Examine the system, the cards and every job, and print a report that holds nothing private
    Doctor(doctor::Args),
    /// Find and store each device's fastest kernel variant
    Tune(tune::Args),
    /// Show the running daemon's rates, devices and pools
    Status(remote::StatusArgs),
    /// Watch the running daemon live
    Top(remote::Socket),
    /// Stop working, everywhere or for one device or task, but stay connected
    Pause(remote::ScopeArgs),
    /// Go on working after a pause
    Resume(remote::ScopeArgs),
    /// Make the running daemon mine at another of its pools
    Switch(remote::SwitchArgs),
    /// Make the running daemon read its config again
    Reload(remote::Socket),
    /// Make the running daemon save its work and exit, and wait until it has
    Stop(remote::Socket),
    /// Print an old Reaper config as TOML
    Import(import::Args),
    /// Write the manual pages and shell completions
    Generate(generate::Args),
}

/// Runs the command line and ends the process.
pub fn main() -> ! {
    // SAFETY: no thread has been started yet.
    unsafe { opencl::disable_driver_cache() };
    // SAFETY: no thread has been started yet.
    unsafe { arguments::hide(secret_arguments::passwords_in) };
    let typed = Vec::from_iter(arguments::ORIGINAL.iter().skip(1).map(|argument| argument.to_string_lossy().into()));
    if secret_arguments::contains_private_key(&typed) {
        log::fatal(
            "an argument looks like a private key; give keys in files, because other users can read a command line, \
             and the shell's history keeps it",
        );
        opencl::exit_without_handlers(WRONG_USAGE);
    }
    let line = foreign_line::translate(&arguments::ORIGINAL).unwrap_or_else(|refusals| {
        refusals.iter().for_each(|refusal| log::fatal(refusal));
        opencl::exit_without_handlers(WRONG_USAGE)
    });
    let Cli { command, run } = Cli::parse_from(line.arguments);
    let command = command.unwrap_or(Command::Run(run::Args { file: BareFile::default(), flags: run }));
    let started = start(&command).inspect(|()| line.notes.iter().for_each(|note| tracing::info!("{note}")));
    let code = match started.map_err(Into::into).and_then(|()| dispatch(command)) {
        Ok(()) => 0,
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) => {
            FAILURE
        }
        Err(error) => {
            log::fatal(&format!("{error:#}"));
            if error.is::<ConfigError>() {
                BAD_CONFIG
            } else if error.is::<WrongUsage>() {
                WRONG_USAGE
            } else {
                FAILURE
            }
        }
    };
    exit(code)
}

fn exit(code: u8) -> ! {
    log::flush();
    opencl::exit_without_handlers(code)
}

/// Sets up signals and the log. Commands that print a result log to standard error.
fn start(command: &Command) -> io::Result<()> {
    let serves = matches!(command, Command::Run(_) | Command::Demo(_) | Command::DemoPool(_));
    // `None` leaves signals at their defaults. Otherwise it says whether an early stop is a failure.
    let must_give_a_result = match command {
        Command::Factor(args) => Some(args.must_give_a_result()),
        Command::Prp(args) => args.has_work_to_save().then(|| args.must_give_a_result()),
        Command::Ll(_) | Command::Vanity(_) | Command::Bench(_) => Some(true),
        _ => (serves || matches!(command, Command::Top(_))).then_some(false),
    };
    if let Some(must_give_a_result) = must_give_a_result {
        let reloads = matches!(command, Command::Run(args) if args.has_a_config_file());
        signals::start_thread(reloads, move || {
            compute::forget_own_attempts();
            exit(if must_give_a_result { FAILURE } else { 0 })
        })?;
    }
    if serves { log::start(io::stdout()) } else { log::start(io::stderr()) }
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Run(args) => block_on(run::run(args)),
        Command::Init(args) => init::run(args),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::DemoPool(args) => block_on(demo_pool::run(args)),
        Command::Check(args) => block_on(check::run(args)),
        Command::Devices(args) => devices::run(args),
        Command::Hash(args) => hash::run(args),
        Command::Factor(args) => block_on(factor::run(args)),
        Command::Prp(args) => block_on(prp::run(args)),
        Command::Ll(args) => block_on(ll::run(args)),
        Command::VerifyProof(args) => prp::verify(args),
        Command::Vanity(args) => block_on(vanity::run(args)),
        Command::VanityKey(args) => vanity_key::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Selftest(args) => selftest::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Status(args) => block_on(remote::status(args)),
        Command::Top(socket) => block_on(top::run(socket)),
        Command::Pause(args) => block_on(remote::pause_or_resume(args, "pause")),
        Command::Resume(args) => block_on(remote::pause_or_resume(args, "resume")),
        Command::Switch(args) => block_on(remote::switch(args)),
        Command::Reload(socket) => block_on(remote::reload(socket)),
        Command::Stop(socket) => block_on(remote::stop(socket)),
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
