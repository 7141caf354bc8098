//! The real binary, in a folder of its own.

use super::{eventually, net::http_body, output_of, text_of};
use serde_json::Value;
use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::{net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};
use tempfile::TempDir;

/// The CPU device idles most of the time, so that many tests can wait side by side.
pub const ON_CPU: &str = "devices = ['cpu']\n[cpu]\nthreads = 1\nmax_load_percent = 10\n";
/// For floods, and for ProgPoW, which takes the CPU milliseconds for one hash.
pub const ON_CPU_AT_FULL_LOAD: &str = "devices = ['cpu']\n[cpu]\nthreads = 1\n";
pub const ON_OPENCL: &str = "devices = ['opencl:0:0']\n";
pub const ON_BOTH: &str = "devices = ['cpu', 'opencl:0:0']\n[cpu]\nthreads = 1\nmax_load_percent = 10\n";

/// As long as `reaperd status` waits.
const STATUS_TIMEOUT: Duration = Duration::from_secs(10);

/// A `[[task]]` with the pools of these `[[pool]]` sections.
pub fn task(name: &str, devices: &str, pools: &str) -> String {
    format!("[[task]]\nname = '{name}'\ndevices = [{devices}]\n{}", pools.replace("[[pool]]", "[[task.pool]]"))
}

/// The binary, with its folders inside `home`.
pub fn reaperd(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_reaperd"));
    command.current_dir(home).stdin(Stdio::null());
    command.env("STATE_DIRECTORY", home.join("state")).env("RUNTIME_DIRECTORY", home.join("run"));
    share_kernels(&mut command);
    command
}

/// All tests share their compiled kernels.
pub fn share_kernels(command: &mut Command) -> &mut Command {
    command.env("CACHE_DIRECTORY", concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels"));
    command.env("POCL_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl")).env("POCL_MAX_PTHREAD_COUNT", "1")
}

/// It takes no kernel from the shared cache, and leaves none there.
pub fn with_own_cache(command: &mut Command) {
    command.env("CACHE_DIRECTORY", command.get_current_dir().unwrap().join("cache"));
}

/// Makes the modes and the owners of files bind root too.
pub fn without_privileges(command: &mut Command) {
    const CAP_CHOWN_DAC_OVERRIDE_AND_LEASE: [libc::c_ulong; 3] = [0, 1, 28];
    let drop_them = || {
        for capability in CAP_CHOWN_DAC_OVERRIDE_AND_LEASE {
            // SAFETY: the call is safe between fork and exec. It fails for a user who never had the privilege.
            unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
        }
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(drop_them) };
}

/// The files with this ending in every node's folder of blocks.
pub fn saved_files(state: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries(state.join("blocks")).flat_map(entries).filter(|path| path.extension() == Some(ending.as_ref())).collect()
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Miner {
    pub process: Process,
    home: TempDir,
}

impl Miner {
    pub fn start(config: &str) -> Self {
        Self::start_with(config, |_| {})
    }

    /// `prepare` may change the command, whose current folder is the miner's own.
    pub fn start_with(config: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        Self::spawn("run --config reaperd.toml", config, prepare)
    }

    /// With a state folder that outlives it.
    pub fn start_in(state: &Path, config: &str) -> Self {
        Self::start_with(config, |command| _ = command.env("STATE_DIRECTORY", state))
    }

    pub fn command_line(arguments: &str) -> Self {
        Self::spawn(arguments, "", |_| {})
    }

    pub fn spawn(arguments: &str, config: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("reaperd.toml"), config).unwrap();
        let (log, mut command) = (File::create(home.path().join("log")).unwrap(), reaperd(home.path()));
        command.args(arguments.split(' ')).stdout(log.try_clone().unwrap()).stderr(log);
        prepare(&mut command);
        Self { process: Process(command.spawn().unwrap()), home }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn command(&self) -> Command {
        reaperd(self.home.path())
    }

    /// The output of another command in the same folders, which must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        output_of(self.command().args(arguments.split(' ')))
    }

    /// The same for one that must fail, with its errors.
    #[track_caller]
    pub fn refusal(&self, arguments: &str) -> String {
        let output = self.command().args(arguments.split(' ')).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", text_of(&output));
        text_of(&output)
    }

    /// Waits until the status has this text at a JSON pointer.
    #[track_caller]
    pub fn expect_state(&self, pointer: &str, state: &str) {
        eventually(&format!("{pointer} to be {state}"), || {
            self.status().pointer(pointer).is_some_and(|now| now == state)
        });
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    #[track_caller]
    pub fn expect_log(&self, words: &str) {
        eventually(&format!("the log to say: {words}"), || self.log().contains(words));
    }

    /// What `status --json` prints. Tests poll it, so it is asked for without starting a process.
    pub fn status(&self) -> Value {
        self.status_at("run/control.sock")
    }

    /// The same for a GIMPS command.
    pub fn command_status(&self) -> Value {
        self.status_at("run/command-1.sock")
    }

    fn status_at(&self, socket: &str) -> Value {
        let connect = || UnixStream::connect(self.path(socket));
        eventually("the control socket", || connect().is_ok());
        let (mut socket, mut reply) = (connect().unwrap(), String::new());
        let body = r#"{"jsonrpc":"2.0","id":1,"method":"status"}"#;
        let head = format!("POST / HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        socket.set_read_timeout(Some(STATUS_TIMEOUT)).unwrap();
        socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        socket.read_to_string(&mut reply).unwrap();
        let status = serde_json::from_str::<Value>(http_body(&reply)).unwrap()["result"].take();
        assert!(status.is_object(), "{reply}");
        status
    }

    /// A count in the status, by its JSON pointer.
    #[track_caller]
    pub fn count(&self, pointer: &str) -> u64 {
        self.try_count(pointer).unwrap_or_else(|| panic!("the status has no count at {pointer}"))
    }

    pub fn try_count(&self, pointer: &str) -> Option<u64> {
        self.status().pointer(pointer)?.as_u64()
    }

    /// The count may be one that a reload has yet to add.
    #[track_caller]
    pub fn expect_more(&self, pointer: &str, more: u64) {
        let wanted = self.try_count(pointer).unwrap_or(0) + more;
        eventually(&format!("{pointer} to reach {wanted}"), || self.try_count(pointer) >= Some(wanted));
    }

    /// Pauses, and returns the status once every find has ended in exactly one counter.
    pub fn settle(&self) -> Value {
        let (mut last, mut status) = (Value::Null, self.status());
        output_of(self.command().arg("pause"));
        eventually("the counters to add up", || {
            super::pause(0.3);
            last = std::mem::replace(&mut status, self.status());
            let counts = ["accepted", "rejected", "stale", "lost", "hardware_errors"];
            let total: u64 = counts.iter().map(|name| status["shares"][name].as_u64().unwrap()).sum();
            let is_idle = status["devices"].as_array().unwrap().iter().all(|device| device["state"] != "mining");
            is_idle && status["found"] == total && last["found"] == total
        });
        status
    }

    pub fn resident_kilobytes(&self) -> u64 {
        self.kilobytes("VmRSS:")
    }

    pub fn peak_kilobytes(&self) -> u64 {
        self.kilobytes("VmHWM:")
    }

    fn kilobytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Returns what the command printed.
    pub fn reload_with(&self, config: &str) -> String {
        fs::write(self.path("reaperd.toml"), config).unwrap();
        self.run("reload")
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` has no preconditions, and the id is that of our own child.
        assert_eq!(unsafe { libc::kill(self.process.0.id() as i32, signal) }, 0);
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> i32 {
        eventually("the miner to exit", || self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap().code().expect("it was not killed")
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(libc::SIGTERM);
        assert_eq!(self.exit_code(), 0);
    }
}

impl Drop for Miner {
    fn drop(&mut self) {
        let log = self.log();
        if thread::panicking() {
            eprintln!("{}", &log[log.ceil_char_boundary(log.len().saturating_sub(6000))..]);
        } else {
            assert!(!log.contains("panicked") && !log.contains("internal error"), "{log}");
        }
    }
}
