//! Steering a running daemon, from the command line and from `top`.

use crate::support::{
    eventually,
    hashing::Algorithm::{Scrypt, Sha256d},
    miner::{Miner, ON_BOTH, ON_CPU, Process, task},
    stratum_pool::StratumPool,
};
use serde_json::{Value, json};
use std::{
    fs::File,
    io::{Read, Write},
    os::{
        fd::FromRawFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    ptr,
    sync::{Arc, Mutex},
    thread,
};

fn two_tasks(first: &StratumPool, second: &str) -> Miner {
    Miner::start(&[ON_CPU, &task("first", "'cpu'", &first.section()), &task("second", "'cpu'", second)].concat())
}

#[test]
fn one_device_pauses_while_the_other_mines() {
    let pool = StratumPool::start(Sha256d);
    let miner = Miner::start(&format!("{ON_BOTH}{}", pool.section()));
    miner.expect_more("/devices/0/shares/accepted", 1);
    assert_eq!(miner.run("pause --device cpu"), "paused cpu\n");
    miner.expect_state("/devices/0/state", "paused");
    let hashes = miner.count("/devices/0/hashes");
    miner.expect_more("/devices/1/shares/accepted", 5);
    assert_eq!(miner.count("/devices/0/hashes"), hashes);

    miner.run("pause");
    miner.run("resume cpu");
    miner.expect_more("/devices/0/shares/accepted", 1);
    miner.expect_state("/devices/1/state", "paused");

    // Neither another scope's pause and resume, nor a reload that starts the device anew, ends a device's pause.
    for command in ["pause cpu", "resume opencl:0:0", "pause", "resume main"] {
        miner.run(command);
    }
    miner.reload_with(&format!("{ON_BOTH}priority = 'low'\n{}", pool.section()));
    miner.expect_more("/devices/1/shares/accepted", 5);
    miner.expect_state("/devices/0/state", "paused");
    assert_eq!(miner.log().matches("cpu passed the sha256d self-test").count(), 1, "a paused device builds nothing");
    assert!(miner.refusal("pause opencl:0:7").contains("or is in no task; use one of: cpu, opencl:0:0"));
}

#[test]
fn a_paused_task_gives_its_device_to_the_next() {
    let [first, second] = [Sha256d, Scrypt].map(StratumPool::start);
    let miner = two_tasks(&first, &second.section());
    first.expect_shares(1);
    assert!(miner.refusal("pause frist").contains("did you mean \"first\"?"));
    miner.run("pause --task first");
    second.expect_shares(3);
    miner.expect_state("/tasks/0/state", "paused");
    miner.run("resume first");
    first.expect_shares(3);

    miner.settle();
    miner.run("resume second");
    second.expect_shares(3);
    miner.expect_state("/tasks/1/state", "working");
    assert_eq!((&miner.status()["tasks"][0]["state"], first.state().connections_made), (&"paused".into(), 1));
}

#[test]
fn switch_puts_a_pool_first_and_keeps_the_others_as_backups() {
    let [primary, mut spare, off] = [Sha256d; 3].map(StratumPool::start);
    let config =
        format!("{ON_CPU}{}{}name = 'spare'\n{}enabled = false\n", primary.section(), spare.section(), off.section());
    let miner = Miner::start(&config);
    primary.expect_shares(1);
    let states = || [0, 1, 2].map(|pool| miner.status()["pools"][pool]["state"].clone());
    eventually("the states", || states() == ["active", "unchecked", "disabled"]);
    assert!(miner.refusal("switch 3").contains("has enabled = false"));
    assert!(miner.refusal("switch spaer").contains(&format!("spare (stratum+tcp://{})", spare.address)));

    miner.run("switch spare");
    spare.expect_shares(3);
    assert_eq!(miner.reload_with(&config), "reloaded\n  nothing changed\n");
    assert!(miner.run("status").contains("spare comes first"));
    eventually("the first pool to be let go", || states() == ["standby", "active", "disabled"]);
    spare.go_down();
    primary.expect_shares(3);
    miner.run(&format!("switch {}", primary.address));
    eventually("the dead pool to be let go", || states() == ["active", "down", "disabled"]);
    assert_eq!(off.state().connections_made, 0);
    assert!(miner.reload_with(&(config + "name = 'off'")).contains("the switch in main has ended"));
    assert!(!miner.run("status").contains("comes first"));
}

#[test]
fn a_reload_says_what_changed_but_no_password() {
    let [first, second] = [Sha256d; 2].map(StratumPool::start);
    let miner = Miner::start(&format!("{ON_CPU}{}password = 'MARKER-1'", first.section()));
    first.expect_shares(1);
    let said = miner.reload_with(&format!(
        "{ON_CPU}{}password = 'MARKER-2'\n{}[gpu]\nlaunch_ms = 9",
        first.section(),
        second.section()
    ));
    let changes = [
        format!("pool stratum+tcp://{}: password changed", first.address),
        format!("pool stratum+tcp://{} was added", second.address),
        "[gpu]: launch_ms changed".into(),
    ];
    assert_eq!(said, format!("reloaded\n  {}\n", changes.join("\n  ")));
    miner.expect_log(&format!("reloaded reaperd.toml: {}", changes.join("; ")));
}

#[test]
fn the_socket_speaks_json_rpc_to_other_clients() {
    let pool = StratumPool::start(Sha256d);
    let miner = Miner::start(&format!("{ON_CPU}{}", pool.section()));
    miner.status();
    let send = |start: &str, kind: &str, body: &str| {
        let mut socket = UnixStream::connect(miner.path("run/control.sock")).unwrap();
        let head = format!(
            "{start} HTTP/1.1\r\nHost: reaperd\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}",
            body.len()
        );
        socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut reply = String::new();
        let _ = socket.read_to_string(&mut reply);
        reply
    };
    let call = |body: &str| {
        let reply = send("POST /", "application/json; charset=utf-8", body);
        serde_json::from_str::<Value>(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    };
    for method in ["pause", "resume", "reload"] {
        for rest in ["", r#","params":[]"#] {
            let reply = call(&format!(r#"{{"jsonrpc":"2.0","id":7,"method":"{method}"{rest}}}"#));
            let lines = Vec::from_iter((method == "reload").then_some("nothing changed"));
            assert_eq!(reply, json!({"jsonrpc": "2.0", "id": 7, "result": lines}));
        }
    }
    for (body, code) in [
        (r#"{"jsonrpc":"2.0","id":1,"method":"pause","params":{"devise":"cpu"}}"#, -32000),
        (r#"{"jsonrpc":"2.0","id":1,"method":"dance"}"#, -32601),
        (r#"{"id":1,"method":"pause"}"#, -32600),
        ("{pause", -32700),
    ] {
        assert_eq!(call(body)["error"]["code"], code, "{body}");
    }
    let pause = r#"{"jsonrpc":"2.0","id":1,"method":"pause"}"#;
    assert!(send("GET /", "application/json", pause).starts_with("HTTP/1.1 405"));
    assert!(send("POST /", "text/plain", pause).starts_with("HTTP/1.1 415"));
    assert!(send("POST /", "application/json", &format!("{pause:5000}")).starts_with("HTTP/1.1 413"));
    pool.expect_shares(3);
}

/// The terminal's other end, and the command that runs in it at 80 by 24.
fn in_terminal(miner: &Miner, argument: &str) -> (File, Process) {
    let (mut ours, mut theirs, size) = (0, 0, libc::winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 });
    // SAFETY: both descriptors have a place, and then belong to one file each.
    let [ours, theirs] = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null(), &size), 0);
        [ours, theirs].map(|descriptor| File::from_raw_fd(descriptor))
    };
    let mut command = miner.command();
    command.arg(argument).stdin(theirs.try_clone().unwrap()).stdout(theirs);
    // SAFETY: both calls may be made between fork and exec. They take the command away from the tests' terminal.
    unsafe { command.pre_exec(|| Ok(_ = (libc::setsid(), libc::ioctl(0, libc::TIOCSCTTY, 0)))) };
    (ours, Process(command.spawn().unwrap()))
}

#[test]
fn top_starts_with_history_and_its_keys_pause_resume_and_switch() {
    let [first, second, spare] = [Sha256d, Scrypt, Sha256d].map(StratumPool::start);
    let miner = two_tasks(&first, &(second.section() + &spare.section()));
    eventually("some history", || miner.status()["tasks"][0]["mining_seconds"].as_f64().unwrap() > 3.0);

    let (mut keyboard, mut top) = in_terminal(&miner, "top");
    let (mut screen, shown) = (keyboard.try_clone().unwrap(), Arc::new(Mutex::new(vt100::Parser::default())));
    let drawn = shown.clone();
    thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut bytes) {
            drawn.lock().unwrap().process(&bytes[..length]);
        }
    });
    let text = || shown.lock().unwrap().screen().contents();
    eventually("the first screen", || text().contains("q quit"));
    let first_screen = text();
    assert!(first_screen.contains("first: sha256d, peak ") && first_screen.contains('█'), "{first_screen}");

    let mut press = |keys: &str| keyboard.write_all(keys.as_bytes()).unwrap();
    press("\x1b[Bp");
    second.expect_shares(1);
    press("jjjjjjjjjjs");
    spare.expect_shares(1);
    eventually("the graph of the new algorithm", || text().contains("second: sha256d, peak "));
    press("kkkkkkkkkkjr");
    first.expect_shares(3);
    press("q");
    assert!(top.0.wait().unwrap().success());
}

#[test]
fn stop_returns_once_the_shares_are_in_and_the_daemon_is_gone() {
    let pool = StratumPool::start(Sha256d);
    let mut miner = Miner::start(&format!("{ON_CPU}{}", pool.section()));
    pool.expect_shares(3);
    assert_eq!(miner.run("stop"), "stopped\n");
    assert!(miner.refusal("stop").contains("no daemon answers"));
    assert_eq!(miner.exit_code(), 0);
    miner.expect_log(&format!("accepted {}, rejected 0, stale 0, lost 0, hardware errors 0 | blocks", pool.valid()));
}
