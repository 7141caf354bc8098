//! A key that cannot be written where it should go is not lost.

use crate::support::{
    eventually,
    miner::Miner,
    text_of,
    vanity::{ENDLESS, Entry, Home, PASSED, assert_a_wallet_imports, entries},
};
use std::{
    fs::{self, File},
    io::{self, Write},
    os::{fd::AsRawFd, unix::fs::MetadataExt},
};

/// The keys in the private file that the last message names.
#[track_caller]
fn rescued(log: &str) -> Vec<Entry> {
    let path = log.rsplit_once("what was found is saved in ").unwrap().1.split([',', '\n']).next().unwrap();
    assert!(path.contains("/state/vanity/") && fs::metadata(path).unwrap().mode() & 0o777 == 0o600);
    entries(&fs::read_to_string(path).unwrap())
}

#[test]
fn a_key_that_standard_output_refuses_is_saved_in_the_state_folder() {
    let home = Home::new();
    let output = home.command("vanity 1Lo -d cpu").stdout(File::create("/dev/full").unwrap()).output().unwrap();
    let found = rescued(&text_of(&output));
    assert!(output.status.code() == Some(1) && found[0].address.starts_with("1Lo"));
    assert_a_wallet_imports(&found);
}

#[test]
fn a_reader_that_has_gone_ends_the_search_at_once_if_it_was_to_get_the_keys() {
    let (reader, writer) = io::pipe().unwrap();
    let mut run = Miner::spawn(&format!("vanity {ENDLESS} -d cpu -t 1"), "", |command| _ = command.stdout(writer));
    run.expect_log(PASSED);
    drop(reader);
    assert!(run.exit_code() == 1 && run.log().contains("because standard output is a pipe that nobody reads"));

    let (home, (_, writer)) = (Home::new(), io::pipe().unwrap());
    let output = home.command("vanity 1A --count 50 -d cpu -t 1 --output keys").stdout(writer).output().unwrap();
    assert!(output.status.success() && text_of(&output).matches("the results still go to their file").count() == 1);
    assert_eq!(entries(&home.read("keys")).len(), 50);
}

#[test]
fn a_stop_saves_the_key_that_a_full_pipe_has_not_taken() {
    let (_reader, mut writer) = io::pipe().unwrap();
    // SAFETY: the pipe is open, and the command takes no argument.
    writer.write_all(&vec![0; unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_GETPIPE_SZ) } as usize]).unwrap();
    let mut run = Miner::spawn("vanity 1A -d cpu -t 1", "", |command| _ = command.stdout(writer));
    run.expect_log(PASSED);
    let threads = || fs::read_dir(format!("/proc/{}/task", run.process.0.id())).unwrap().flatten();
    let waits_in = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("wchan")).unwrap_or_default();
    eventually("the write to block", || threads().map(waits_in).any(|call| call.contains("pipe_write")));
    run.signal(libc::SIGTERM);
    assert_eq!(run.exit_code(), 1);
    assert_a_wallet_imports(&rescued(&run.log()));
}

#[test]
fn a_key_whose_file_fails_waits_in_the_state_folder_and_stays_there_at_a_stop() {
    let home = Home::new();
    fs::create_dir(home.path("folder")).unwrap();
    let arguments = format!("vanity 1Ab --count 1000000 -d cpu -t 1 --output {}", home.path("folder/keys").display());
    let mut run = Miner::command_line(&arguments);
    run.expect_log("PubAddress");
    fs::rename(home.path("folder"), home.path("before")).unwrap();
    run.expect_log("is moved as soon as");
    let waiting = rescued(&run.log());
    fs::create_dir(home.path("folder")).unwrap();
    run.expect_log("the file can be written again");
    run.signal(libc::SIGTERM);
    assert_eq!(run.exit_code(), 1);
    let saved = entries(&(home.read("before/keys") + &home.read("folder/keys"))).len();
    assert!(run.log().matches("PubAddress").count() == saved && run.log().contains(&format!("found {saved} in ")));
    assert!(home.read("folder/keys").contains(&waiting[0].wif));
    assert_eq!(fs::read_dir(run.path("state/vanity")).unwrap().count(), 0);

    let mut run = Miner::command_line(&arguments);
    run.expect_log("PubAddress");
    fs::rename(home.path("folder"), home.path("gone")).unwrap();
    run.expect_log("is moved as soon as");
    run.signal(libc::SIGTERM);
    assert!(run.exit_code() == 1 && run.log().matches("what was found is saved in").count() == 2);
    assert_a_wallet_imports(&rescued(&run.log()));
}
