//! What keeps the keys of `reaperd vanity` safe: they are unrelated, private, durable, and wiped.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    miner::Miner,
    output_of, pause, text_of, utf16,
    vanity::{ENDLESS, Entry, Home, PASSED, assert_a_wallet_imports, entries},
};
use ruint::{aliases::U256, uint};
use std::{
    collections::HashSet,
    fs,
    fs::File,
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    process::Stdio,
    ptr,
};

const ORDER: U256 = uint!(0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141_U256);
const LAMBDA: U256 = uint!(0x5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72_U256);

/// The six keys that share a point with this one.
fn relatives(entry: &Entry) -> [U256; 6] {
    let mut key = U256::from_str_radix(&entry.hex, 16).unwrap();
    [(); 6].map(|()| {
        key = key.mul_mod(ORDER - LAMBDA, ORDER);
        key
    })
}

/// Runs of 16 bytes that would show this key or a neighbour, as bytes in either order or as text.
fn traces(entry: &Entry) -> Vec<[u8; 16]> {
    let wif = entry.wif.split(':').nth(1).unwrap();
    let mut traces =
        Vec::from_iter([wif, &entry.hex, &entry.hex.to_lowercase()].map(|text| text.as_bytes()[20..36].to_vec()));
    for key in relatives(entry) {
        traces.extend([key.to_be_bytes::<32>()[..16].to_vec(), key.to_le_bytes::<32>()[16..].to_vec()]);
    }
    traces.into_iter().map(|trace| trace.try_into().unwrap()).collect()
}

fn count_traces(bytes: &[u8], entries: &[Entry]) -> usize {
    let traces = HashSet::<[u8; 16]>::from_iter(entries.iter().flat_map(traces));
    bytes.array_windows().filter(|window| window[..4] != [0; 4] && traces.contains(*window)).count()
}

#[test]
fn no_two_results_are_related_within_a_run_or_across_runs() {
    // Every lane has many hits in its first step, so any reuse of a start would show.
    let runs =
        ["cpu", "cpu", "opencl:0:0"].map(|device| Home::new().run(&format!("vanity 1A --count 300 -d {device}")));
    let found = Vec::from_iter(runs.iter().flat_map(|[found, _]| entries(found)));
    let mut keys = Vec::from_iter(found.iter().flat_map(relatives));
    keys.sort_unstable();
    assert_eq!(keys.len(), 6 * 900);
    // Independent keys are about 2^231 apart at their closest.
    assert!(keys.windows(2).all(|pair| pair[1] - pair[0] > U256::ONE << 200));
    // Starts that are a large fixed step apart would repeat that step.
    let gaps = HashSet::<U256>::from_iter(keys[..keys.len() / 2].windows(2).map(|pair| (pair[1] - pair[0]) >> 128));
    assert_eq!(gaps.len(), keys.len() / 2 - 1);
    assert!(
        (0..256).all(|bit| (350..550).contains(&found.iter().filter(|entry| relatives(entry)[5].bit(bit)).count()))
    );
}

#[test]
fn each_result_comes_from_256_bits_of_its_own_and_without_them_there_is_none() {
    let (home, driver) = (Home::new(), FaultyDriver::new("entropy"));
    let mut command = home.command("vanity 1Ab --count 100 -d cpu,opencl:0:0");
    driver.preload(&mut command);
    let (found, mut draws) = (entries(&output_of(&mut command)), driver.draws());
    assert_eq!(found.len(), 100);
    for keys in found.iter().map(relatives) {
        let leads_there =
            |draw: &[u8; 32]| keys.iter().any(|key| key.wrapping_sub(U256::from_be_bytes(*draw)).bit_len() < 40);
        draws.swap_remove(draws.iter().position(leads_there).expect("a draw that no other result has"));
    }

    driver.set("no entropy");
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(text_of(&output).contains("the operating system gives no random numbers"));
}

#[test]
fn a_key_on_the_command_line_is_refused_and_not_quoted() {
    let found = entries(&Home::new().run("vanity 1A -d cpu")[0]);
    for key in [&found[0].wif, &found[0].wif[6..], &found[0].hex] {
        for start in ["vanity ", "vanity --input=", "vanity 1A --public-key ", "vanity-key combine owner partial "] {
            let refusal = Home::new().refusal(2, &format!("{start}{key}"));
            assert!(refusal.contains("looks like a private key") && count_traces(refusal.as_bytes(), &found) == 0);
        }
    }
    let (home, wif) = (Home::new(), &found[0].wif[6..]);
    for pasted in [format!("Priv : {wif}\nPub  : 02"), format!(r#"{{"wif":"{wif}"}}"#), found[0].descriptor.clone()] {
        for start in ["vanity-key combine", "import", "check -a scrypt -o 127.0.0.1:1 -u"] {
            let refusal = text_of(&home.command(start).arg(&pasted).output().unwrap());
            assert!(refusal.contains("looks like a private key") && !refusal.contains(wif), "{start}");
        }
    }
}

#[test]
fn keys_are_refused_to_a_place_that_would_lose_them() {
    let home = Home::new();
    for arguments in ["vanity 1A -d cpu", "vanity-key new"] {
        let output = home.command(arguments).stdout(Stdio::null()).output().unwrap();
        assert!(!output.status.success() && text_of(&output).contains("standard output leads nowhere"));
        let mut command = home.command(&format!("{arguments} --output keys"));
        let output = command.stdout(File::create(home.path("keys")).unwrap()).output().unwrap();
        assert!(!output.status.success() && text_of(&output).contains("would overwrite them"));
        fs::write(home.path("wide"), utf16("a\n")).unwrap();
        let output =
            home.command(arguments).stdout(File::options().append(true).open(home.path("wide")).unwrap()).output();
        assert!(text_of(&output.unwrap()).contains("is a file in UTF-16"));
    }
}

#[test]
fn no_key_reaches_standard_error_or_any_file_but_the_output() {
    look_for_leaks("1Ab 1Cd");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_no_key_of_a_pattern_leaks_either() {
    look_for_leaks("1Ab 3A*z");
}

fn look_for_leaks(two_prefixes: &str) {
    let home = Home::with_own_cache();
    let [printed, errors] = home.run(&format!("vanity {two_prefixes} --count 5 -d cpu,opencl:0:0"));
    let [notices, more_errors] = home.run("vanity 1Ab --count 5 -d opencl:0:0 --output keys");
    let found = entries(&(printed.clone() + &home.read("keys")));
    assert!(found.len() == 15 && count_traces(printed.as_bytes(), &found) == 3 * 10 && errors.contains(PASSED));
    assert_eq!(notices, String::from_iter(found[10..].iter().map(|entry| format!("PubAddress: {}\n", entry.address))));

    let (mut others, mut paths) = ((errors + &more_errors).into_bytes(), vec![home.path("")]);
    while let Some(path) = paths.pop() {
        paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        others.extend(fs::read(&path).ok().filter(|_| path != home.path("keys")).unwrap_or_default());
    }
    assert_eq!(count_traces(&others, &found), 0);
}

#[test]
fn keys_are_refused_to_the_journal() {
    let home = Home::new();
    let journal = File::create(home.path("journal")).unwrap();
    let stream = format!("{}:{}", journal.metadata().unwrap().dev(), journal.metadata().unwrap().ino());
    for arguments in ["vanity 1A -d cpu", "vanity-key new"] {
        let output =
            home.command(arguments).env("JOURNAL_STREAM", &stream).stdout(journal.try_clone().unwrap()).output();
        assert!(text_of(&output.unwrap()).contains("standard output is the journal"));
    }
    assert_eq!(home.read("journal"), "");
}

#[test]
fn a_key_and_its_lanes_start_are_gone_from_memory_once_it_is_written() {
    search_the_memory("cpu");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_key_from_a_kernel_is_gone_from_memory_too() {
    search_the_memory("opencl:0:0");
}

fn search_the_memory(device: &str) {
    let run = Miner::command_line(&format!("vanity 1Ab 3Ab {ENDLESS} --count 3 -d {device} -t 1 --output keys"));
    eventually("six results", || run.log().matches("PubAddress").count() == 6);
    pause(0.3);
    run.signal(libc::SIGSTOP);
    // SAFETY: the id is that of our own child, and a null status is allowed. It returns once every thread stands.
    assert!(unsafe { libc::waitpid(run.process.0.id() as i32, ptr::null_mut(), libc::WUNTRACED) } > 0);
    let process = format!("/proc/{}", run.process.0.id());
    let limits = fs::read_to_string(format!("{process}/limits")).unwrap();
    let limits = Vec::from_iter(limits.split_whitespace()).join(" ");
    assert!(["0 0 ", "1 1 "].iter().any(|limit| limits.contains(&format!("Max core file size {limit}"))));

    let found = entries(&fs::read_to_string(run.path("keys")).unwrap());
    let (memory, mut has_the_prefix) = (File::open(format!("{process}/mem")).unwrap(), false);
    for line in fs::read_to_string(format!("{process}/maps")).unwrap().lines().filter(|line| line.contains(" rw")) {
        let mut ends = line.split(['-', ' ']).map(|end| u64::from_str_radix(end, 16).unwrap());
        let start = ends.next().unwrap();
        let mut bytes = vec![0; (ends.next().unwrap() - start) as usize];
        memory.read_exact_at(&mut bytes, start).unwrap();
        assert_eq!(count_traces(&bytes, &found), 0, "{device}: {line}");
        has_the_prefix = has_the_prefix || bytes.windows(ENDLESS.len()).any(|window| window == ENDLESS.as_bytes());
    }
    assert!(has_the_prefix);
}

#[test]
fn the_output_is_private_only_appended_to_and_opened_before_the_search() {
    let home = Home::new();
    let mode = || fs::metadata(home.path("keys")).unwrap().mode() & 0o777;
    home.run("vanity 1A -d cpu --output keys");
    assert_eq!(mode(), 0o600);

    let earlier = home.read("keys");
    fs::write(home.path("keys"), earlier.trim_end()).unwrap();
    fs::set_permissions(home.path("keys"), fs::Permissions::from_mode(0o644)).unwrap();
    assert!(home.run("vanity 1B -d cpu --output keys")[1].contains("its mode is now 0600"));
    assert!(mode() == 0o600 && home.read("keys").starts_with(&earlier));
    assert_a_wallet_imports(&entries(&home.read("keys")));

    for (path, cause) in [("missing/keys", "No such file"), (".", "Is a directory"), ("/dev/null", "not a plain file")]
    {
        let refusal = home.refusal(1, &format!("vanity 1A -d cpu --output {path}"));
        assert!(refusal.contains("cannot write keys to") && refusal.contains(cause) && !refusal.contains("starting"));
    }
}

#[test]
fn a_file_on_standard_output_is_made_private_before_it_gets_a_secret() {
    let home = Home::new();
    fs::write(home.path("reaper.conf"), "host 127.0.0.1\nport 1\nuser a\npass Secret\n").unwrap();
    for arguments in ["vanity 1A -d cpu", "vanity-key new", "import reaper.conf", "init -"] {
        let file = File::create(home.path("secret")).unwrap();
        file.set_permissions(fs::Permissions::from_mode(0o644)).unwrap();
        assert!(home.command(arguments).stdout(file).output().unwrap().status.success());
        let facts = home.path("secret").metadata().unwrap();
        assert!(facts.mode() & 0o777 == 0o600 && facts.len() > 0, "{arguments}");
    }
}
