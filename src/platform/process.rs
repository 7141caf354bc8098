//! Replaces this process's program by a fresh run of the same command line, and hands it a note.

use super::{arguments, child, signals};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::{AsRawFd, FromRawFd, RawFd},
        unix::process::CommandExt,
    },
    path::PathBuf,
    process::Command,
};

const THIS_PROGRAM: &str = "/proc/self/exe";
const OPEN_FILES: &str = "/proc/self/fd";
/// The name of the note's file in memory, and of the variable that holds its descriptor.
const NOTE: &str = "REAPERD_HANDOVER";

/// The real path keeps the process's name, but an upgrade may have removed that file.
pub fn program() -> PathBuf {
    env::current_exe().ok().filter(|path| path.exists()).unwrap_or(THIS_PROGRAM.into())
}

/// It returns only after an error or a request to stop.
pub fn restart(note: &[u8]) -> io::Result<()> {
    close_devices_on_exec()?;
    let note = child::memory_file(NOTE, note)?;
    fcntl(&note, FcntlArg::F_SETFD(FdFlag::empty()))?;
    if !signals::prepare_for_exec() {
        return Ok(());
    }
    let arguments = arguments::ORIGINAL.iter().skip(1);
    Err(Command::new(program()).args(arguments).env(NOTE, note.as_raw_fd().to_string()).exec())
}

/// The note of the run before this one, if there was one. Only the first call gets it.
pub fn take_note() -> Option<Vec<u8>> {
    let descriptor: RawFd = env::var(NOTE).ok()?.parse().ok()?;
    fs::read_link(format!("{OPEN_FILES}/{descriptor}")).ok()?.to_str()?.strip_prefix("/memfd:")?.strip_prefix(NOTE)?;
    let mut note = Vec::new();
    // SAFETY: the descriptor is open, and its name shows that nothing else in this process owns it.
    unsafe { File::from_raw_fd(descriptor) }.read_to_end(&mut note).ok().map(|_| note)
}

/// A driver frees a card's memory and its queues only when its device is closed.
fn close_devices_on_exec() -> io::Result<()> {
    for entry in fs::read_dir(OPEN_FILES)?.flatten() {
        let descriptor = entry.file_name().to_string_lossy().parse().unwrap_or(0);
        if descriptor > libc::STDERR_FILENO && fs::read_link(entry.path()).is_ok_and(|file| file.starts_with("/dev")) {
            // SAFETY: the call changes only a flag, and fails if the descriptor has been closed meanwhile.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

/// The ids of the threads that are now in an uninterruptible sleep. `exec` would wait for each of them.
pub fn uninterruptible_threads() -> BTreeSet<OsString> {
    let is_uninterruptible = |thread: &fs::DirEntry| {
        fs::read_to_string(thread.path().join("status")).is_ok_and(|status| status.contains("\nState:\tD"))
    };
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    threads.filter(is_uninterruptible).map(|thread| thread.file_name()).collect()
}
