//! Where there is no config to reload, closing the terminal is a stop.

use crate::support::{
    eventually,
    factoring::{ENDLESS, PASSED, WorkFolder},
    hashing::Algorithm::Sha256d,
    miner::Miner,
    prp::{self, SHORT, SLOWLY, saved_iteration},
    stratum_pool::StratumPool,
};
use std::{os::unix::process::CommandExt, process::Command};

/// It would otherwise be inherited from the tests.
fn set_hangup(command: &mut Command, action: libc::sighandler_t) {
    let set = move || {
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { libc::signal(libc::SIGHUP, action) };
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(set) };
}

fn with_a_terminal(command: &mut Command) {
    set_hangup(command, libc::SIG_DFL);
}

#[track_caller]
fn hang_up(mut run: Miner, last_words: &str) {
    run.signal(libc::SIGHUP);
    assert!(run.exit_code() == 0 && run.log().contains(last_words));
}

#[test]
fn the_demo_and_a_miner_from_flags_end_unless_they_run_under_nohup() {
    let pool = StratumPool::start(Sha256d);
    let flags = format!("-a sha256d -o {} -u rig -d cpu -t 1", pool.address);
    for arguments in ["demo --seconds 6000", &flags] {
        let run = Miner::spawn(arguments, "", with_a_terminal);
        run.expect_log("share accepted");
        hang_up(run, "summary: ");
    }
    let mut run = Miner::spawn(&flags, "", |command| set_hangup(command, libc::SIG_IGN));
    run.expect_log("share accepted");
    run.signal(libc::SIGHUP);
    run.expect_more("/shares/accepted", 10);
    run.stop();
    assert!(!run.log().contains("reload"));
}

#[test]
fn factor_and_prp_save_their_work() {
    let folder = WorkFolder::with(&format!("Factor={ENDLESS}\n{SHORT}"));
    let run = folder.start_with("", with_a_terminal);
    run.expect_log(PASSED);
    hang_up(run, "2^77 is saved at ");
    let run = prp::start(&folder, SLOWLY, with_a_terminal);
    eventually("a checkpoint", || saved_iteration(&folder, 10_007) > 0);
    hang_up(run, "M10007 is saved at iteration ");
}
