//! What systemd and an operator rely on.

use crate::support::{
    eventually,
    getwork_pool::GetworkPool,
    hashing::Algorithm::{Rshash, Sha256d},
    in_project,
    miner::{Miner, ON_BOTH, ON_CPU},
    mock_node::{Fault, MockNode},
    net::{exchange, free_address},
    output_of, pause,
    stratum_pool::{StratumPool, Verdicts},
    text_of,
};
use base64::prelude::*;
use serde_json::{Value, json};
use std::{
    fs,
    io::{self, Write},
    os::{
        fd::OwnedFd,
        unix::{
            fs::{MetadataExt, PermissionsExt},
            net::{UnixDatagram, UnixStream},
            process::CommandExt,
        },
    },
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

#[test]
fn systemd_hears_readiness_watchdog_status_reload_and_stop() {
    let (mut pool, folder) = (StratumPool::start(Sha256d), tempfile::tempdir().unwrap());
    let socket = UnixDatagram::bind(folder.path().join("notify")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let expect_message = |words: &str| {
        eventually(words, || {
            let mut message = [0; 512];
            socket.recv(&mut message).unwrap();
            String::from_utf8_lossy(&message).contains(words)
        });
    };
    let mut miner = Miner::start_with(&format!("{ON_CPU}{}[log]\nstatus_seconds = 1", pool.section()), |command| {
        command.env("NOTIFY_SOCKET", folder.path().join("notify")).env("WATCHDOG_USEC", "1000000");
    });
    for words in ["READY=1", "WATCHDOG=1", "H/s; accepted "] {
        expect_message(words);
    }
    pool.go_down();
    expect_message("no pool has work");
    expect_message("WATCHDOG=1");
    miner.signal(libc::SIGHUP);
    expect_message("RELOADING=1");
    expect_message("READY=1");
    miner.stop();
    expect_message("STOPPING=1");
}

#[test]
fn a_good_reload_keeps_what_is_unchanged_and_a_bad_one_keeps_everything() {
    let [first, second] = [Sha256d; 2].map(StratumPool::start);
    let miner = Miner::start(&format!("{ON_CPU}{}", first.section()));
    let rewrite = |config: String| fs::write(miner.path("reaperd.toml"), config).unwrap();
    first.expect_shares(1);

    rewrite(format!("{ON_CPU}{}pasword = 'x'", second.section()));
    miner.signal(libc::SIGHUP);
    miner.expect_log("the old config stays in force: reaperd.toml:9: pasword: unknown key");
    let refusal = miner.command().arg("reload").output().unwrap();
    assert!(!refusal.status.success() && text_of(&refusal).contains("did you mean \"password\""));
    first.expect_shares(3);

    rewrite(format!("{ON_BOTH}{}{}[log]\nformat = 'json'", first.section(), second.section()));
    miner.signal(libc::SIGHUP);
    miner.expect_more("/devices/1/shares/accepted", 1);
    miner.expect_log(r#""event":"share"#);
    assert_eq!((first.state().connections_made, miner.log().matches("starting cpu").count()), (1, 1));

    rewrite(format!("{ON_CPU}{}[monitor]\ncgminer = {}", second.section(), free_address().port()));
    output_of(miner.command().arg("reload"));
    second.expect_shares(3);
    eventually("the first pool to be let go", || !first.is_mined());
    let status = miner.settle();
    assert!(status["devices"][1].is_null() && status["shares"]["lost"] == 0);
}

#[test]
fn sigterm_waits_for_verdicts_but_not_for_ever() {
    for (verdicts, counter) in [(Verdicts::Delayed(Duration::from_millis(300)), "accepted"), (Verdicts::Never, "lost")]
    {
        let pool = StratumPool::with(Sha256d, |rules| rules.verdicts = verdicts);
        let mut miner = Miner::start(&format!("{ON_CPU}{}[log]\nformat = 'json'", pool.section()));
        pool.expect_shares(10);
        let asked = Instant::now();
        miner.stop();
        assert!(asked.elapsed() < Duration::from_secs(3));

        let lines = Vec::from_iter(miner.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        let summary = lines.iter().find(|line| line["event"] == "summary").unwrap();
        assert_eq!([&summary["found"], &summary[counter]], [pool.valid(); 2]);
    }
}

#[test]
fn a_password_appears_nowhere() {
    const MARKER: &str = r#"hunter"2\MARKER"#;
    let basic = BASE64_STANDARD_NO_PAD.encode(format!("rig:{MARKER}"));
    let refusing = StratumPool::with(Rshash, |rules| {
        rules.login = json!({"error": [24, format!("wrong: {MARKER} in {}", json!([MARKER]))]})
    });
    let echoing = GetworkPool::with(Rshash, |pool| pool.reject_reason = Some(format!("{MARKER} and {basic}")));
    let [dead, prometheus, cgminer] = [(); 3].map(|()| free_address());
    let config = format!(
        "{ON_CPU}{}password = '{MARKER}'\n\
         [[pool]]\nurl = 'http://rig:MARKER@{dead}/'\nalgorithm = 'rshash'\nproxy = 'socks5://rig:MARKER@{dead}'\n\
         {}password_credential = 'pool'\n[log]\nlevel = 'trace'\nshare_log = 'shares.csv'\n\
         [monitor]\nprometheus = '{prometheus}'\ncgminer = '{cgminer}'",
        refusing.section(),
        echoing.section()
    );
    let mut miner = Miner::start_with(&config, |command| {
        let home = command.get_current_dir().unwrap().to_owned();
        fs::write(home.join("pool"), format!("{MARKER}\n")).unwrap();
        command.env("CREDENTIALS_DIRECTORY", home);
    });
    miner.expect_log("shares in a row");
    assert!(echoing.state().logins[0].contains(&basic));
    fs::write(miner.path("reaperd.toml"), format!("[[pool]]\npassword = \"{MARKER}\n")).unwrap();

    let mut seen = vec![
        miner.run("status --json"),
        output_of(miner.command().arg("status")),
        exchange(prometheus, "GET /metrics HTTP/1.0\r\n\r\n"),
        exchange(cgminer, "version+summary+pools+devs"),
        text_of(&miner.command().arg("reload").output().unwrap()),
    ];
    miner.stop();
    seen.extend([miner.log(), fs::read_to_string(miner.path("shares.csv")).unwrap()]);
    for text in seen {
        assert!(!text.is_empty() && !text.contains("MARKER") && !text.contains(&basic), "{text}");
    }
}

#[test]
fn no_secret_comes_back_in_a_job_id_or_an_error() {
    let pool = StratumPool::with(Sha256d, |rules| rules.job_prefix = "MARKER-1,MARKER-2,".into());
    let node = MockNode::start().beside("/MARKER-of-the-path");
    let basic = BASE64_STANDARD.encode("__cookie__:MARKER-3");
    node.fail("*", Fault::error(500, -1, &format!("no MARKER-3 ({basic}) at /MARKER-of-the-path")));
    let config = format!(
        "{ON_CPU}{}cookie_file = 'cookie'\n{}password = 'MARKER-1'\n{}proxy = 'socks5://rig:MARKER-2@{}'\n\
         [log]\nlevel = 'trace'\nshare_log = 'shares.csv'",
        node.section(),
        pool.section(),
        pool.section(),
        free_address()
    );
    let mut miner = Miner::start_with(&config, |command| {
        fs::write(command.get_current_dir().unwrap().join("cookie"), "__cookie__:MARKER-3").unwrap();
    });
    miner.expect_more("/shares/accepted", 3);
    let status = miner.run("status --json");
    miner.stop();
    for text in [status, miner.log(), fs::read_to_string(miner.path("shares.csv")).unwrap()] {
        assert!(
            text.contains("(hidden),(hidden),1.0") && !text.contains("MARKER") && !text.contains(&basic[..20]),
            "{text}"
        );
    }
}

#[test]
fn the_journal_gets_levels_and_no_times() {
    let pool = StratumPool::with(Sha256d, |rules| rules.login = json!({"result": false}));
    let miner = Miner::start_with(&format!("{ON_CPU}{}", pool.section()), |command| {
        let log = fs::metadata(command.get_current_dir().unwrap().join("log")).unwrap();
        command.env("JOURNAL_STREAM", format!("{}:{}", log.dev(), log.ino()));
    });
    miner.expect_log("\n<4>stratum+tcp://");
    assert!(miner.log().starts_with("<6>reaperd "));
}

/// The reading end, which is never read, and a writing end that blocks.
fn full_socket() -> (UnixStream, OwnedFd) {
    let (reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[b'\n'; 1024]).map_err(|error| error.kind()) != Err(io::ErrorKind::WouldBlock) {}
    writer.set_nonblocking(false).unwrap();
    (reader, writer.into())
}

#[test]
fn a_stalled_log_reader_stops_neither_mining_nor_exit() {
    let (pool, (_reader, writer)) = (StratumPool::start(Sha256d), full_socket());
    let mut miner = Miner::start_with(&format!("{ON_CPU}{}[log]\nlevel = 'debug'", pool.section()), |command| {
        command.stdout(writer);
    });
    pool.expect_shares(1);
    (0..5000).for_each(|_| pool.send_job(false));
    pool.expect_shares(100);
    miner.stop();
}

#[test]
fn the_share_log_survives_rotation_and_a_kill() {
    let pool = StratumPool::start(Sha256d);
    let mut miner = Miner::start(&format!("{ON_CPU}{}[log]\nshare_log = 'shares.csv'", pool.section()));
    pool.expect_shares(10);
    fs::rename(miner.path("shares.csv"), miner.path("shares.csv.1")).unwrap();
    pool.expect_shares(10);
    miner.settle();
    miner.process.0.kill().unwrap();

    let rows = |name| csv::Reader::from_path(miner.path(name)).unwrap().into_records().map(Result::unwrap);
    let logged = Vec::from_iter(rows("shares.csv.1").chain(rows("shares.csv")).map(|row| row[7].to_owned()));
    assert_eq!(logged, Vec::from_iter(pool.state().ledger.valid.iter().map(|share| format!("{:064x}", share.hash))));
}

#[test]
fn pause_and_resume_keep_the_connection() {
    let pool = StratumPool::start(Sha256d);
    let miner = Miner::start(&format!("{ON_CPU}{}", pool.section()));
    pool.expect_shares(1);
    assert_eq!(miner.settle()["devices"][0]["state"], "paused");
    output_of(miner.command().arg("resume"));
    pool.expect_shares(3);
    assert_eq!(pool.state().connections_made, 1);
    assert_eq!(fs::metadata(miner.path("run/control.sock")).unwrap().permissions().mode() & 0o777, 0o660);
}

#[test]
fn a_second_daemon_or_one_without_folders_still_mines() {
    let pools = [Sha256d; 2].map(StratumPool::start);
    let first = Miner::start(&format!("{ON_CPU}{}", pools[0].section()));
    pools[0].expect_shares(1);
    for (folder, named) in [("run", "another reaperd has it"), ("log/absent", "no control socket")] {
        let second = Miner::start_with(&format!("{ON_CPU}{}", pools[1].section()), |command| {
            command.envs(
                ["RUNTIME_DIRECTORY", "STATE_DIRECTORY", "CACHE_DIRECTORY"].map(|name| (name, first.path(folder))),
            );
        });
        second.expect_log(named);
        second.expect_log("share accepted");
    }
    assert!(first.status()["pools"][0]["url"].as_str().unwrap().ends_with(&pools[0].address.to_string()));
}

#[test]
fn systemd_finds_the_unit_sound_and_tight() {
    let folder = tempfile::tempdir().unwrap();
    let (unit, text) =
        (folder.path().join("reaperd.service"), fs::read_to_string(in_project("systemd/reaperd.service")));
    let text = text.unwrap();
    assert!(text.contains("\nDeviceAllow=char-nvidia* rwm\n"), "ExecStartPre= must be able to create the nodes");
    fs::write(&unit, text.replace("/usr/bin/reaperd", env!("CARGO_BIN_EXE_reaperd"))).unwrap();
    let verified = Command::new("systemd-analyze").args(["verify", "--man=false"]).arg(&unit).output().unwrap();
    assert!(verified.status.success() && !text_of(&verified).contains("reaperd"), "{}", text_of(&verified));
    output_of(Command::new("systemd-analyze").args(["security", "--offline=true", "--threshold=25"]).arg(unit));
}

#[test]
fn the_units_reload_needs_neither_credentials_nor_the_usual_socket() {
    let unit = fs::read_to_string(in_project("systemd/reaperd.service")).unwrap();
    let script = unit.split("ExecReload=/bin/sh -c '").nth(1).unwrap().split('\'').next().unwrap();
    let script = script.replace("/usr/bin/reaperd", env!("CARGO_BIN_EXE_reaperd"));
    let pool = StratumPool::start(Sha256d);
    // The config stands in as the credential.
    let config = format!("{ON_CPU}{}password_credential = 'reaperd.toml'\n", pool.section());
    let miner = Miner::start_with(&config, |command| {
        command.env("CREDENTIALS_DIRECTORY", ".");
    });
    let reload = |config: &str| {
        fs::write(miner.path("reaperd.toml"), config).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("RUNTIME_DIRECTORY", miner.path("run"));
        shell.env("MAINPID", miner.process.0.id().to_string()).output().unwrap().status.success()
    };
    miner.expect_more("/shares/accepted", 1);
    assert!(!reload("typo = 1") && reload(&config));

    let moved = format!("{config}[monitor]\ncontrol_socket = 'moved.sock'");
    assert!(reload(&moved) && reload(&moved));
    eventually("three reloads", || miner.log().matches("reloaded").count() == 3);
}

#[test]
fn a_process_that_was_stopped_does_not_take_its_devices_for_hung() {
    let pool = StratumPool::start(Sha256d);
    let mut miner = Miner::start(&format!("{ON_CPU}{}[gpu]\nhang_seconds = 2", pool.section()));
    pool.expect_shares(1);
    miner.signal(libc::SIGSTOP);
    pause(3.0);
    miner.signal(libc::SIGCONT);
    pool.expect_shares(20);
    miner.stop();
    assert!(!miner.log().contains("hung"));
}

fn make_pipe(path: &Path) {
    output_of(Command::new("mkfifo").arg(path));
}

#[test]
fn a_file_that_blocks_holds_up_neither_shares_nor_reloads_nor_a_stop() {
    let pool = StratumPool::start(Sha256d);
    let config = format!("{ON_CPU}{}", pool.section());
    let mut miner = Miner::start(&config);
    pool.expect_shares(1);
    ["pipe", "moved.sock.lock"].iter().for_each(|name| make_pipe(&miner.path(name)));
    let rewrite = |keys: &str| fs::write(miner.path("reaperd.toml"), format!("{config}{keys}")).unwrap();
    let reload = || text_of(&miner.command().arg("reload").output().unwrap());

    rewrite("password_file = 'pipe'");
    assert!(reload().contains("or a password_file that it names: it did not finish"));
    rewrite("[monitor]\ncontrol_socket = 'moved.sock'");
    assert!(reload().contains("no control socket at moved.sock: it did not finish"));
    rewrite("[log]\nshare_log = 'pipe'");
    assert_eq!(reload(), "reloaded\n  [log]: share_log changed\n  [monitor]: control_socket changed\n");

    make_pipe(&miner.path("another"));
    rewrite("password_file = 'another'");
    miner.signal(libc::SIGHUP);
    miner.expect_more("/shares/accepted", 5);
    let asked = Instant::now();
    miner.stop();
    assert!(asked.elapsed() < Duration::from_secs(3));
}

#[test]
fn logs_that_reach_the_limit_on_file_size_do_not_end_mining() {
    let pool = StratumPool::start(Sha256d);
    let mut miner =
        Miner::start_with(&format!("{ON_CPU}{}[log]\nshare_log = 'shares.csv'", pool.section()), |command| {
            let limit = libc::rlimit { rlim_cur: 1000, rlim_max: 1000 };
            // SAFETY: `setrlimit` may be called between fork and exec.
            unsafe {
                command.pre_exec(move || {
                    (libc::setrlimit(libc::RLIMIT_FSIZE, &limit) == 0)
                        .then_some(())
                        .ok_or_else(io::Error::last_os_error)
                })
            };
        });
    eventually("both logs to be full", || {
        ["log", "shares.csv"].iter().all(|name| fs::metadata(miner.path(name)).is_ok_and(|file| file.len() == 1000))
    });
    miner.expect_more("/shares/accepted", 20);
    miner.stop();
}

#[test]
fn a_stalled_reader_does_not_keep_a_failed_daemon_from_exiting() {
    let (_reader, writer) = full_socket();
    let mut miner = Miner::start_with("typo = 1", |command| _ = command.stderr(writer));
    assert_eq!(miner.exit_code(), 78);
}

#[test]
fn a_notify_socket_that_is_not_read_does_not_stop_mining() {
    let (pool, folder) = (StratumPool::start(Sha256d), tempfile::tempdir().unwrap());
    let path = folder.path().join("notify");
    let _socket = UnixDatagram::bind(&path).unwrap();
    let mut miner = Miner::start_with(&format!("{ON_CPU}{}", pool.section()), |command| {
        // Each sender has a buffer of its own, so it takes new ones to fill the receiver's queue.
        let sender =
            || UnixDatagram::unbound().and_then(|sender| sender.set_nonblocking(true).map(|()| sender)).unwrap();
        while sender().send_to(b"X=1", &path).is_ok() {}
        command.env("NOTIFY_SOCKET", &path);
    });
    pool.expect_shares(10);
    miner.stop();
}
