//! `reaperd prp` at work on a folder, and what it must come to.

use super::{
    eventually,
    factoring::WorkFolder,
    in_project,
    miner::{Miner, reaperd},
};
use md5::{Digest, Md5};
use serde_json::Value;
use std::{fs, process::Command};

/// It takes PoCL about a second.
pub const SHORT: &str = "PRP=1,2,10007,-1\n";
/// It takes PoCL about a minute.
pub const LONG: &str = "PRP=1,2,44497,-1\n";
/// With `BARELY`, it outlasts every test.
pub const ENDLESS: &str = "PRP=100003\n";
pub const BARELY: &str = "[gpu]\nmax_load_percent = 5\n";
/// With it, a short test takes some seconds.
pub const SLOWLY: &str = "[gpu]\nmax_load_percent = 20\n";

/// Holds a residue of the short test.
pub type Wide = ruint::Uint<10_048, 157>;

pub fn modulus() -> Wide {
    (Wide::ONE << 10_007) - Wide::ONE
}

pub fn command(folder: &WorkFolder, arguments: &str) -> Command {
    let mut command = reaperd(&folder.path(""));
    command.args(arguments.split(' ')).args(["-d", "opencl:0:0"]);
    command
}

/// The exit status, standard output and standard error.
pub fn outcome(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

pub fn run(folder: &WorkFolder, arguments: &str) -> [String; 2] {
    let (status, printed, log) = outcome(&mut command(folder, arguments));
    assert_eq!(status, 0, "{log}");
    [printed, log]
}

pub fn on_two_devices(command: &mut Command) {
    command.args(["-d", "opencl:0:1"]).env("POCL_DEVICES", "pthread pthread");
}

pub fn start(folder: &WorkFolder, config: &str, prepare: impl FnOnce(&mut Command)) -> Miner {
    Miner::spawn("prp -c reaperd.toml -d opencl:0:0", config, |command| {
        command.arg("--folder").arg(folder.path(""));
        prepare(command);
    })
}

/// Stops a run of the short test that has come past this iteration.
pub fn run_past(folder: &WorkFolder, step: u64) {
    let mut run = start(folder, SLOWLY, |_| {});
    eventually("a checkpoint", || saved_iteration(folder, 10_007) > step);
    run.stop();
}

pub fn results(folder: &WorkFolder) -> Vec<Value> {
    folder.results_in("results.txt")
}

/// The iteration in the newest checkpoint.
pub fn saved_iteration(folder: &WorkFolder, exponent: u32) -> u64 {
    let bytes = fs::read(folder.path(&format!("M{exponent}.prp/checkpoint"))).unwrap_or_default();
    let head = serde_json::from_slice::<Value>(bytes.split(|&byte| byte == b'\n').next().unwrap());
    head.map_or(0, |head| head["step"].as_u64().unwrap())
}

pub fn vectors(section: &str) -> Vec<Value> {
    let vectors: Value = serde_json::from_slice(&fs::read(in_project("tests/data/prp-vectors.json")).unwrap()).unwrap();
    vectors[section].as_array().unwrap().clone()
}

pub fn known(section: &str, exponent: u64) -> Value {
    vectors(section).into_iter().find(|vector| vector["p"] == exponent).unwrap()
}

/// Checks the result and the proof's file against the known ones.
#[track_caller]
pub fn assert_right(folder: &WorkFolder, result: &Value) {
    let exponent = result["exponent"].as_u64().unwrap();
    let (test, proof) = (known("prp", exponent), known("proofs", exponent));
    ["status", "res64", "res2048"].iter().for_each(|field| assert_eq!(result[field], test["final"][field]));
    let file = fs::read(folder.path(&format!("proof/{exponent}-{}.proof", proof["power"]))).unwrap();
    assert_eq!([&result["proof"]["md5"], &hex::encode(Md5::digest(file)).into()], [&proof["md5"]; 2]);
}

/// Checks that the short test is done once and rightly, and has left nothing behind. Returns its result.
#[track_caller]
pub fn assert_short_is_done(folder: &WorkFolder) -> Value {
    let [result] = &results(folder)[..] else { panic!("{}", folder.read("results.txt")) };
    assert_right(folder, result);
    assert_eq!(folder.files(), ["proof", "reaperd.lock", "results.txt", "worktodo.txt"]);
    assert_eq!((folder.read("worktodo.txt"), fs::read_dir(folder.path("proof")).unwrap().count()), ("".into(), 1));
    result.clone()
}
