//! Runs another program for a limited time.

use nix::{
    sys::{
        memfd::{MFdFlags, memfd_create},
        signal::{SigSet, Signal, killpg},
    },
    unistd::Pid,
};
use std::{
    fs::File,
    io,
    os::unix::{fs::FileExt, process::CommandExt},
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A process that hangs inside the kernel does not end even when it is killed.
const KILL_TIMEOUT: Duration = Duration::from_millis(200);

/// A file in memory, for a program's input or output. Unlike a pipe, it never blocks either side.
pub fn memory_file(name: &str, contents: &[u8]) -> io::Result<File> {
    let file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all_at(contents, 0).map(|()| file)
}

/// `None` if the time ran out or `is_cancelled` came to hold. The program's process group is then killed.
pub fn run(
    command: &mut Command,
    time_limit: Duration,
    is_cancelled: impl Fn() -> bool,
) -> io::Result<Option<ExitStatus>> {
    // The daemon blocks the signals that it waits for, and the program would inherit that.
    let unblock_signals = || Ok(SigSet::empty().thread_set_mask()?);
    // SAFETY: the closure neither allocates nor takes a lock.
    let mut child = unsafe { command.process_group(0).pre_exec(unblock_signals) }.spawn()?;
    let status = wait(&mut child, time_limit, is_cancelled)?;
    if status.is_none() {
        killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
        wait(&mut child, KILL_TIMEOUT, || false)?;
    }
    Ok(status)
}

fn wait(child: &mut Child, time_limit: Duration, is_cancelled: impl Fn() -> bool) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    while child.try_wait()?.is_none() && began.elapsed() < time_limit && !is_cancelled() {
        thread::sleep(POLL_INTERVAL);
    }
    child.try_wait()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;

    #[test]
    fn at_the_time_limit_a_program_ends_with_all_that_it_started() {
        let (mut output, writer) = io::pipe().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' TERM; (sleep 60; echo survived) & wait"]).stdout(writer);
        assert_eq!(run(&mut command, Duration::from_millis(300), || false).unwrap(), None);
        drop(command);
        assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 0);
    }
}
