//! Runs a custom miner's scripts as HiveOS does, with its folders moved under a temporary root.

use super::{miner::Process, output_of};
use serde_json::Value;
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tempfile::TempDir;

pub struct Hive(TempDir);

impl Hive {
    /// `unpack` must put the folder `reaperd` into the given one.
    pub fn install(unpack: impl FnOnce(&Path)) -> Self {
        let hive = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(hive.path("hive/miners/custom")).unwrap();
        unpack(&hive.path("hive/miners/custom"));
        let manifest = hive.path("hive/miners/custom/reaperd/h-manifest.conf");
        let moved = fs::read_to_string(&manifest).unwrap().replace("=/", &format!("={}", hive.path("").display()));
        fs::write(manifest, moved).unwrap();
        hive
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// No Rust is on its path.
    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/bash");
        command.args(["-c", script]).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", self.path("")).env("LD_LIBRARY_PATH", "/hive/lib");
        command.env("MINER", self.path("hive/miners/custom/reaperd"));
        command
    }

    /// `flight_sheet` holds shell assignments, which are not exported.
    pub fn start(&self, flight_sheet: &str, prepare: impl FnOnce(&mut Command)) -> Process {
        let configure = r#"configure() { source "$MINER/h-manifest.conf"; source "$MINER/h-config.sh"; }; configure"#;
        let mut command = self.shell(&format!("{flight_sheet}\n{configure}\ncd \"$MINER\" && exec ./h-run.sh"));
        let screen = File::create(self.path("screen")).unwrap();
        prepare(command.stdout(screen.try_clone().unwrap()).stderr(screen));
        Process(command.spawn().unwrap())
    }

    /// The variables `khs` and `stats`. The agent's shell must live on, in the same folder.
    pub fn stats(&self) -> (f64, Value) {
        let script =
            r#"agent() { source "$MINER/h-stats.sh"; }; agent; [[ $PWD == ${HOME%/} ]] && echo "[$khs, $stats]""#;
        serde_json::from_str(&output_of(self.shell(script).env("GPU_STATS_JSON", self.path("gpu-stats.json")))).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("var/log/miner/custom/reaperd/reaperd.log")).unwrap_or_default()
    }
}
