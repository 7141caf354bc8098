//! What earlier releases offered and stored still works. `tests/data/released` has a folder for each
//! release, named after its commit, with files that its binary wrote or accepted. They never change.

use crate::support::{
    eventually,
    factoring::{WorkFolder, factors_of},
    hashing::Algorithm::Sha256d,
    in_project,
    miner::{Miner, ON_CPU, reaperd},
    mock_node::MockNode,
    net::{exchange, free_address, http_body},
    output_of, prp,
    stratum_pool::StratumPool,
};
use serde_json::Value;
use std::{
    collections::BTreeSet,
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
};

/// The starts of the lines of `surface.txt` that `CHANGELOG.md` lists as removed.
const REMOVED: [&str; 6] = [
    "status --json .hashes",
    "status --json .hashrate",
    "status --json .implied_hashrate",
    "status --json .mining_seconds",
    "status --json .unit",
    "metric reaperd_implied_hashes_per_second",
];

fn releases_with(name: &str) -> Vec<PathBuf> {
    let folders = fs::read_dir(in_project("tests/data/released")).unwrap().map(|folder| folder.unwrap().path());
    let folders = Vec::from_iter(folders.filter(|release| release.join(name).exists()));
    assert!(!folders.is_empty());
    folders
}

fn releases() -> Vec<PathBuf> {
    releases_with("reaperd.toml")
}

fn read(release: &Path, name: &str) -> String {
    fs::read_to_string(release.join(name)).unwrap()
}

/// Mines with the release's config and share log. Only the ports are changed, to free ones.
fn mine_with(release: &Path) -> (Miner, StratumPool, [SocketAddr; 2]) {
    let (pool, monitors) = (StratumPool::start(Sha256d), [(); 2].map(|()| free_address()));
    let config = read(release, "reaperd.toml")
        .replace("127.0.0.1:3333", &pool.address.to_string())
        .replace("= 9772", &format!("= {}", monitors[0].port()))
        .replace("= 4028", &format!("= {}", monitors[1].port()));
    let miner = Miner::start_with(&config, |command| {
        fs::write(command.get_current_dir().unwrap().join("shares.csv"), read(release, "shares.csv")).unwrap();
    });
    miner.expect_more("/shares/accepted", 3);
    (miner, pool, monitors)
}

/// Adds the path of everything in `value`, and the same with its type, as `surface.txt` writes them.
fn describe(path: &str, value: &Value, surface: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| describe(&format!("{path}.{name}"), member, surface));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| describe(&format!("{path}[]"), item, surface));
            "list"
        }
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "flag",
        Value::Null => "null",
    };
    surface.extend([path.to_owned(), format!("{path}: {kind}")]);
}

#[test]
fn every_released_flag_field_and_metric_is_still_offered() {
    for release in releases() {
        let (mut miner, _pool, [prometheus, cgminer]) = mine_with(&release);
        let (promised, mut offered) = (read(&release, "surface.txt"), BTreeSet::new());
        let run = |arguments: &str| output_of(miner.command().args(arguments.split(' ')));
        let json = |text: &str| serde_json::from_str::<Value>(text.trim_end_matches('\0')).unwrap();

        for command in promised.lines().filter_map(|line| line.strip_suffix(" --help")) {
            let help = run(&format!("{command} --help"));
            offered.extend(help.split_whitespace().map(|word| format!("{command} {word}")));
        }
        for (command, flags) in [("status", ""), ("devices", ""), ("bench", " --device cpu --seconds 0.1")] {
            describe(&format!("{command} --json "), &json(&run(&format!("{command} --json{flags}"))), &mut offered);
        }
        for command in ["version", "summary", "pools", "devs"] {
            let reply = exchange(cgminer, &format!(r#"{{"command":"{command}"}}"#));
            describe(&format!("cgminer {command} "), &json(&reply), &mut offered);
        }
        for sample in http_body(&exchange(prometheus, "GET /metrics HTTP/1.0\r\n\r\n")).lines() {
            let name = sample.split(['{', ' ']).next().unwrap();
            let labels = sample.split(['{', ',']).skip(1).filter_map(|label| Some(label.split_once("=\"")?.0));
            offered.extend(labels.map(|label| format!("metric {name} {label}")).chain([format!("metric {name}")]));
        }
        miner.expect_log(r#""event":"device_status""#);
        miner.stop();
        for line in miner.log().lines().map(json) {
            describe(&format!("log {} ", line["event"].as_str().unwrap_or_default()), &line, &mut offered);
        }
        let mut removed = Vec::from(REMOVED.map(String::from));
        if read(&release, "reaperd.toml").contains("[[task]]") {
            // With several tasks, these events no longer have one algorithm's rates.
            for field in ["algorithm", "hash", "implied_hashrate"] {
                removed.extend(["status", "summary"].map(|event| format!("log {event} .{field}")));
            }
        }
        let kept = promised.lines().filter(|line| !removed.iter().any(|start| line.starts_with(start)));
        assert_eq!(Vec::from_iter(kept.filter(|line| !offered.contains(*line))), [""; 0]);
    }
}

#[test]
fn a_released_config_mines_and_its_share_log_grows() {
    for release in releases() {
        let (mut miner, pool, _) = mine_with(&release);
        output_of(miner.command().args(["check", "--config"]).arg(release.join("reaperd.toml")));
        miner.stop();

        let (before, after) = (read(&release, "shares.csv"), fs::read_to_string(miner.path("shares.csv")).unwrap());
        assert!(after.starts_with(&before));
        // The reader refuses a row that does not fit the header.
        let rows = Vec::from_iter(csv::Reader::from_reader(after.as_bytes()).into_records().map(Result::unwrap));
        let added = &rows[before.lines().count() - 1..];
        assert_eq!(added[0][7], format!("{:064x}", pool.state().ledger.valid[0].hash));
    }
}

#[test]
fn released_tuning_applies_and_is_kept() {
    for release in releases() {
        let home = tempfile::tempdir().unwrap();
        let run = |arguments: &str| output_of(reaperd(home.path()).args(arguments.split(' ')));
        let measure = |name: &str| run(&format!("{name} --device opencl:0:0 --algorithm sha256d --seconds 0.1"));
        let path = home.path().join("state/tuning.json");
        fs::create_dir(path.parent().unwrap()).unwrap();
        let released: Value = serde_json::from_str(&read(&release, "tuning.json")).unwrap();
        let here = &serde_json::from_str::<Value>(&run("devices --json")).unwrap()[0];

        let mut ours = released.clone();
        for (key, named) in [("device", "name"), ("driver", "driver")] {
            ours["results"][0][key] = here[named].clone();
        }
        fs::write(&path, ours.to_string()).unwrap();
        let kernel = released["results"][0]["kernel"].as_str().unwrap();
        assert!(measure("bench").contains(&format!("{kernel} kernel, groups of 32\n")));

        let mut theirs = released;
        theirs["results"][0]["driver"] = "another driver".into();
        fs::write(&path, theirs.to_string()).unwrap();
        measure("tune");
        let tuned: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let (added, kept) = tuned["results"].as_array().unwrap().split_last().unwrap();
        assert_eq!((kept, &added["device"]), (&theirs["results"].as_array().unwrap()[..], &here["name"]));
    }
}

#[test]
fn a_released_block_is_delivered() {
    for release in releases_with("blocks") {
        let only_entry = |folder: PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        let (node, saved) = (MockNode::start(), only_entry(only_entry(release.join("blocks"))));
        node.state().chain = vec!["33".repeat(32).parse().unwrap()];
        let copy = format!("state/blocks/127.0.0.1-{}/{}", node.address.port(), saved.file_name().unwrap().display());
        let miner = Miner::start_with(&format!("{ON_CPU}{}", node.section()), |command| {
            let copy = command.get_current_dir().unwrap().join(&copy);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(&saved, copy).unwrap();
        });
        eventually("the file to go", || !miner.path(&copy).exists());
        assert!(node.has_received(saved.file_stem().unwrap().to_str().unwrap()));
    }
}

fn released_work_folders() -> impl Iterator<Item = WorkFolder> {
    releases_with("gimps").into_iter().map(|release| {
        let folder = WorkFolder::with("");
        output_of(Command::new("cp").arg("-r").arg(release.join("gimps/.")).arg(folder.path("")));
        folder
    })
}

/// The checkpoint holds a factor, whose level is finished.
fn factor_to_the_end(folder: &WorkFolder) -> Miner {
    folder.start_with("", |command| _ = command.arg("--stop-after-factor=false"))
}

#[test]
fn released_checkpoints_are_resumed() {
    for folder in released_work_folders() {
        let mut run = factor_to_the_end(&folder);
        assert!(run.exit_code() == 0 && run.log().contains("resuming M66362159 "));
        assert_eq!(factors_of(&folder.results()[0]), ["124246422648815633"]);
        prp::start(&folder, "", |_| {}).expect_log("resuming M86249 at iteration 28938 ");
    }
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_released_prp_checkpoint_leads_to_the_known_proof() {
    for folder in released_work_folders() {
        for (mut run, resumed) in
            [(factor_to_the_end(&folder), "M66362159"), (prp::start(&folder, "", |_| {}), "M86249 at iteration 28938")]
        {
            assert!(run.exit_code() == 0 && run.log().contains(&format!("resuming {resumed} ")));
        }
        assert_eq!(prp::results(&folder)[0]["proof"]["md5"], "277e80b2efadcc77f7f2575bc1e1a239");
    }
}
