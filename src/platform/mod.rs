//! What is particular to Linux, in independent parts: files (`storage`, `private_file`), `signals`, the process's
//! `arguments`, restarting the `process`, a `child` process and `systemd`.

pub mod arguments;
pub mod child;
pub mod private_file;
pub mod process;
pub mod signals;
pub mod storage;
pub mod systemd;

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into()
}
