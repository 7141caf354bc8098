//! Runs one part of the examination in a process of its own, which sends its findings as lines of JSON.

use super::report::{Finding, Report};
use crate::cli::output::say_json;
use anyhow::Result;
use nix::sys::signal::Signal;
use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader, Read},
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

const MAX_OUTPUT_BYTES: u64 = 4 << 20;

pub fn send(finding: Finding) -> Result<()> {
    say_json(&finding)
}

/// The inner error says how the child ended, if it did not end well.
pub fn run(arguments: &[OsString], time_limit: Duration, report: &mut Report) -> Result<Result<(), String>> {
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new(env::current_exe()?);
    command.arg("doctor").args(arguments).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.spawn()?;
    // The pipe ends only once the child alone holds it.
    drop(command);
    let (sender, lines) = mpsc::channel();
    let mut output = BufReader::new(reader.take(MAX_OUTPUT_BYTES)).split(b'\n').map_while(Result::ok);
    thread::Builder::new().spawn(move || output.try_for_each(|line| sender.send(line)))?;

    let (deadline, mut last_words) = (Instant::now() + time_limit, String::new());
    loop {
        match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            // Any other line is from the log or from the driver.
            Ok(line) => match serde_json::from_slice(&line) {
                Ok(finding) => report.add(finding)?,
                Err(_) => last_words = format!(", and last said \"{}\"", String::from_utf8_lossy(&line).trim()),
            },
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                // A process that hangs inside the kernel does not end, so nothing waits for it.
                child.kill()?;
                return Ok(Err(format!("did not end within {} s{last_words}", time_limit.as_secs())));
            }
        }
    }
    let status = child.wait()?;
    Ok(match status.signal().map(Signal::try_from) {
        _ if status.success() => Ok(()),
        Some(Ok(signal)) => Err(format!("crashed with {signal}{last_words}")),
        _ => Err(format!("failed{last_words}")),
    })
}
