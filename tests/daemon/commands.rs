//! The commands other than `run`.

use crate::support::{
    getwork_pool::GetworkPool,
    hashing::Algorithm,
    in_project,
    miner::{Miner, ON_CPU, reaperd},
    net::free_address,
    output_of,
    stratum_pool::StratumPool,
    text_of,
};
use serde_json::Value;
use std::fs;

fn run(arguments: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    output_of(reaperd(home.path()).args(arguments.split(' ')))
}

#[test]
fn hash_agrees_with_the_vectors_and_a_second_implementation() {
    let vectors: Value = serde_json::from_str(include_str!("../data/rshash-vectors.json")).unwrap();
    for vector in vectors["hashes"].as_array().unwrap() {
        assert_eq!(
            vector["hash"],
            run(&format!("hash --algorithm rshash {}", vector["header"].as_str().unwrap())).trim_end()
        );
    }
    for (algorithm, length) in Algorithm::ALL.into_iter().zip([128, 80, 80]) {
        let header = Vec::from_iter(0..length);
        let printed = run(&format!("hash --algorithm {} {}", algorithm.name(), hex::encode(&header)));
        assert_eq!(printed, format!("{:064x}\n", algorithm.hash(&header)));
    }
}

#[test]
fn the_demo_earns_shares_over_every_protocol() {
    for arguments in [
        "--algorithm rshash --protocol getwork",
        "--algorithm rshash --protocol stratum",
        "--algorithm sha256d",
        "--algorithm scrypt --protocol getwork",
        "--protocol stratum2",
    ] {
        let mut demo = Miner::command_line(&format!("demo --seconds 600 {arguments}"));
        demo.expect_log("share accepted");
        demo.stop();
        assert!(demo.log().contains("mining on the") && demo.log().contains("invalid 0, duplicate 0"));
    }
    assert!(run("demo --seconds 0.5").contains("summary:"));
}

#[test]
fn the_example_config_mines_at_the_demo_pool() {
    let address = free_address().to_string();
    let pool = Miner::command_line(&format!("demo-pool --listen {address}"));
    pool.expect_log(&address);
    let example = fs::read_to_string(in_project("config/reaperd.toml")).unwrap();
    Miner::start(&example.replace("127.0.0.1:8555", &address).replace("[\"gpu\"]", "[\"cpu\"]"))
        .expect_log("share accepted");
}

#[test]
fn each_command_gets_one_manual_page() {
    let home = tempfile::tempdir().unwrap();
    output_of(reaperd(home.path()).args(["generate", "."]));
    let names = Vec::from_iter(fs::read_dir(&home).unwrap().map(|file| file.unwrap().file_name()));
    assert!(["reaperd.1", "reaperd-run.1", "reaperd.bash"].iter().all(|name| names.contains(&name.into())));
    assert!(!names.iter().any(|name| name.to_string_lossy().contains("help")), "{names:?}");
}

#[test]
fn a_wrong_config_exits_78_before_any_connection() {
    let pool = StratumPool::start(Algorithm::Rshash);
    let good = format!("{ON_CPU}{}", pool.section());
    let mut miner = Miner::start(&format!("{good}[[pool]]\nurl = 'stratun+tcp://127.0.0.1:1'"));
    assert_eq!(miner.exit_code(), 78);
    assert!(miner.log().contains("reaperd.toml:10: url:"));

    let check = || miner.command().args(["check", "--config", "reaperd.toml"]).output().unwrap();
    assert_eq!(check().status.code(), Some(78));
    fs::write(miner.path("reaperd.toml"), good).unwrap();
    assert!(check().status.success() && text_of(&check()).contains("the config is valid"));
    assert_eq!(pool.state().connections_made, 0);
}

#[test]
fn bench_and_devices_print_one_json_value() {
    let report: Value = serde_json::from_str(&run("bench --device cpu --threads 1 --seconds 0.3 --json")).unwrap();
    for figure in ["/hashes_per_second", "/median", "/finds_verified", "/ceiling/share"] {
        assert!(report.pointer(figure).unwrap().as_f64().unwrap() > 0.0, "{figure}");
    }
    let devices: Value = serde_json::from_str(&run("devices --json")).unwrap();
    assert_eq!(devices[0]["id"], "opencl:0:0");
}

#[test]
fn stored_tuning_is_used_unless_overridden_and_never_clobbered() {
    let home = tempfile::tempdir().unwrap();
    let command = |name: &str| {
        let mut command = reaperd(home.path());
        command.args([name, "--device", "opencl:0:0", "--algorithm", "sha256d", "--seconds", "0.1"]);
        command
    };
    assert!(output_of(&mut command("tune")).contains("best: "));
    let path = home.path().join("state/tuning.json");
    let mut stored: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    stored["results"][0]["work_group_size"] = 8.into();
    fs::write(&path, stored.to_string()).unwrap();
    assert!(output_of(&mut command("bench")).contains("groups of 8\n"));
    assert!(output_of(command("bench").args(["--work-group-size", "32"])).contains("groups of 32\n"));

    stored["version"] = 2.into();
    fs::write(&path, stored.to_string()).unwrap();
    assert!(text_of(&command("tune").output().unwrap()).contains("its version is 2"));
    assert_eq!(fs::read_to_string(&path).unwrap(), stored.to_string());
}

#[test]
fn an_imported_reaper_config_mines() {
    let (home, pool) = (tempfile::tempdir().unwrap(), GetworkPool::with(Algorithm::Scrypt, |_| {}));
    fs::write(home.path().join("reaper.conf"), "cpu_mining_threads 1\r\naggression 11\r\nmine litecoin\r\n").unwrap();
    let coin = format!("host 127.0.0.1\nport {}\nuser rig\npass x\nprotocol litecoin\n", pool.address.port());
    fs::write(home.path().join("litecoin.conf"), coin).unwrap();
    let imported = reaperd(home.path()).args(["import", "reaper.conf"]).output().unwrap();
    assert!(text_of(&imported).contains("aggression"));
    let _miner = Miner::start(str::from_utf8(&imported.stdout).unwrap());
    pool.expect_shares(1);
}

#[test]
#[should_panic(expected = "the status has no count at /shares/acepted")]
fn a_misspelt_count_fails_its_test() {
    let pool = StratumPool::start(Algorithm::Sha256d);
    Miner::start(&format!("{ON_CPU}{}", pool.section())).count("/shares/acepted");
}
