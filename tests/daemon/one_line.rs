//! Starting without a config, writing one, and knowing that its pools work.

use crate::support::{
    driver::FaultyDriver,
    getwork_pool::GetworkPool,
    hashing::Algorithm::{Rshash, Scrypt, Sha256d},
    miner::{Miner, ON_CPU, ON_OPENCL, reaperd},
    mock_node::MockNode,
    net::free_address,
    output_of,
    stratum_pool::StratumPool,
    text_of,
};
use serde_json::json;
use std::{fs, os::unix::fs::PermissionsExt};

#[test]
fn the_line_from_a_pools_page_mines_and_has_backups() {
    let hostname = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let worker = format!("wallet.{}", hostname.trim().split('.').next().unwrap());
    for start in ["", "run "] {
        let [mut first, backup] = [Scrypt; 2].map(StratumPool::start);
        let pools = format!(
            "-o stratum+tcp://{} -u rig -p Secret -o {} -u wallet.${{HOSTNAME}}",
            first.address, backup.address
        );
        let miner = Miner::command_line(&format!("{start}-a scrypt {pools} -d cpu -t 1"));
        first.expect_shares(1);
        first.go_down();
        backup.expect_shares(1);
        assert_eq!(
            [first.calls("mining.authorize"), backup.calls("mining.authorize")],
            [[json!(["rig", "Secret"])], [json!([worker, ""])]]
        );
        let shown = fs::read_to_string(format!("/proc/{}/cmdline", miner.process.0.id())).unwrap();
        assert!(shown.contains("rig\0-p\0xxxxxx\0-o"), "{shown:?}");
        assert_eq!(miner.status()["devices"][0]["name"], "1 thread");
        assert!(miner.refusal("reload").contains("there is no file to read again"));
    }
}

#[test]
fn a_mistake_in_the_line_names_its_flag_and_no_password() {
    for (arguments, named) in [
        ("-o 127.0.0.1:1 -u rig", "--algorithm"),
        ("-a scrypt -u rig", "--url"),
        ("-a scrypt -o 127.0.0.1:1", "-u is missing"),
        ("-a scrpyt -o 127.0.0.1:1 -u rig", "-a: \"scrpyt\" is unknown; did you mean \"scrypt\"?"),
        ("-a scrypt -o stratum+tcp://rig:MARKER@127.0.0.1", "-o: the port is missing"),
        ("-a scrypt -o 127.0.0.1:1 -u a -u b", "-u is given 2 times, which is not as often as -o"),
        ("run reaperd.toml -t 1", "cannot be used with '--threads"),
        ("run reaperd.toml -a scrypt -o 127.0.0.1:1 -u rig", "cannot be used with"),
        ("-a scrypt -o 127.0.0.1:1 -u rig -d cuda", "\"cuda\" is not a device"),
    ] {
        let mut miner = Miner::command_line(arguments);
        assert_eq!(miner.exit_code(), 2, "{arguments}");
        assert!(miner.log().contains(named) && !miner.log().contains("MARKER"), "{}", miner.log());
    }
}

/// Every connection would go to the proxy, and so none leaves this machine.
#[test]
fn check_and_run_refuse_a_placeholder_login_before_they_connect() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    for login in ["YOUR_WALLET_ADDRESS.RIG_ID", "ADDRESS.rig", "%WAL%.x", ".rig"] {
        let pool = format!(
            "url = 'pool.invalid:1'\nalgorithm = 'kawpow'\nuser = '{login}'\nproxy = '{}'",
            proxy.local_addr().unwrap()
        );
        for command in ["check --connect reaperd.toml", "run reaperd.toml --seconds 1"] {
            let mut run = Miner::spawn(command, &format!("{ON_CPU}[[pool]]\n{pool}"), |_| {});
            assert!(run.exit_code() == 78 && run.log().contains("user: it is a placeholder"), "{login}");
        }
        let mut run = Miner::command_line(&format!("check -a kawpow -o pool.invalid:1 -u {login}"));
        assert!(run.exit_code() == 2 && run.log().contains("-u: it is a placeholder"), "{login}");
    }
    assert!(proxy.accept().is_err());
}

#[test]
fn init_writes_a_config_that_runs_and_never_replaces_one() {
    let (home, pool) = (tempfile::tempdir().unwrap(), StratumPool::start(Sha256d));
    let password = r#"-a"b\c"#;
    let line = format!("init -a SHA-256d -o {} -u rig -p {password} -d cpu -t 1", pool.address);
    let run = |arguments: &str| reaperd(home.path()).args(arguments.split(' ')).output().unwrap();
    assert!(text_of(&run(&line)).contains("wrote reaperd.toml"));
    let path = home.path().join("reaperd.toml");
    let written = fs::read_to_string(&path).unwrap();
    assert!(written.contains("\n#pause_celsius = 90") && written.contains("\nthreads = 1\n"), "{written}");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(text_of(&run("init")).contains("reaperd.toml exists already"));
    assert_eq!(fs::read_to_string(&path).unwrap(), written);
    output_of(reaperd(home.path()).args(["check", "reaperd.toml"]));

    for arguments in ["run reaperd.toml", "run -c reaperd.toml", "-c reaperd.toml"] {
        Miner::spawn(arguments, &written, |_| {}).expect_log("share accepted");
    }
    assert_eq!(pool.calls("mining.authorize")[0], json!(["rig", password]));
}

#[test]
fn a_number_names_a_gpu_and_the_flag_wins_over_the_file() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new("gpu"));
    let config = format!("{ON_CPU}{}[gpu]\nkernel = 'plain'\nwork_group_size = 32", pool.section());
    let miner = Miner::spawn("run reaperd.toml -d 0,1", &config, |command| driver.install(command));
    miner.expect_log("share accepted from opencl:0:0");
    miner.run("reload");
    let devices = &miner.status()["devices"];
    assert_eq!([&devices[0]["id"], &devices[1]["id"], &devices[1]["state"]], ["opencl:0:0", "gpu:1", "missing"]);
    miner.run("pause 0");
    miner.expect_state("/devices/0/state", "paused");
}

#[test]
fn check_connect_tries_every_pool_and_submits_nothing() {
    let fussy = StratumPool::with(Sha256d, |rules| rules.hangs_up_on_extensions = true);
    let refusing = StratumPool::with(Scrypt, |rules| rules.login = json!({"result": false}));
    let (getwork, node, off) = (GetworkPool::with(Rshash, |_| {}), MockNode::start(), StratumPool::start(Scrypt));
    let good = [ON_OPENCL, &fussy.section(), &getwork.section(), &node.section(), &off.section(), "enabled = false\n"]
        .concat();
    let mut check = Miner::spawn("check --connect reaperd.toml", &good, |_| {});
    assert_eq!((check.exit_code(), check.log().matches("  ok  ").count()), (0, 3));

    let dead = refusing.section().replace(&refusing.address.to_string(), &free_address().to_string());
    let mut check = Miner::spawn("check -c reaperd.toml --connect", &(good + &refusing.section() + &dead), |_| {});
    assert_eq!(check.exit_code(), 1);
    for part in ["height 101", "FAILED  it refused the login", "FAILED  Connection refused", "no work came from 2 of "]
    {
        assert!(check.log().contains(part), "{part}: {}", check.log());
    }
    assert_eq!([off.state().connections_made, fussy.valid(), node.state().submits.len()], [0; 3]);
    assert_eq!(refusing.state().connections_made, 1, "a refused login is not repeated");
}

#[test]
fn check_names_a_config_without_a_device_and_a_limit_in_fahrenheit() {
    let pool = "[[pool]]\nurl = '127.0.0.1:1'\nalgorithm = 'scrypt'\nuser = 'rig'\n";
    for (section, exit_code, named) in [
        ("[[device]]\nid = 'cpu'\nenabled = false", 1, "every device that a task names has enabled = false"),
        ("[gpu]\npause_celsius = 176", 0, "pause_celsius: no card gets this hot"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("reaperd.toml");
        std::fs::write(&file, format!("devices = ['cpu']\n{pool}{section}")).unwrap();
        let mut check = Miner::command_line(&format!("check {}", file.display()));
        assert_eq!(check.exit_code(), exit_code);
        assert!(check.log().contains(named), "{}", check.log());
    }
}
