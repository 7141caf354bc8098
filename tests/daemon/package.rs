//! The files that `systemd/package` builds, and the Debian package's scripts on a root folder of their own.

use crate::support::{
    eventually, hashing::Algorithm::Sha256d, hive::Hive, in_project, output_of, stratum_pool::StratumPool,
};
use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

/// Returns what it printed. A stand-in for `userdel` only prints the user's name.
fn purge(root: &Path) -> String {
    let tools = tempfile::tempdir().unwrap();
    symlink("/bin/true", tools.path().join("getent")).unwrap();
    symlink("/bin/echo", tools.path().join("userdel")).unwrap();
    let mut script = Command::new("/bin/sh");
    script.args([&in_project("systemd/debian/postrm"), "purge"]).env("DPKG_ROOT", root);
    output_of(script.env("PATH", format!("{}:/usr/bin:/bin", tools.path().display())))
}

#[test]
fn a_purge_keeps_results_and_blocks_and_says_where() {
    let root = tempfile::tempdir().unwrap();
    let (state, cache) = (root.path().join("var/lib/reaperd"), root.path().join("var/cache/reaperd"));
    let kept = ["gimps/results.txt", "gimps/proof/10007-3.proof", "blocks/node/1.hex"].map(|name| state.join(name));
    for file in kept.iter().chain(&[state.join("tuning.json"), cache.join("kernel")]) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "work").unwrap();
    }
    let printed = purge(root.path());
    assert!(printed.starts_with(&format!("{} is kept", state.display())) && !printed.contains("\nreaperd\n"));
    assert!(kept.iter().all(|file| file.exists()) && !cache.exists() && !state.join("tuning.json").exists());

    kept.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert!(purge(root.path()) == "reaperd\n" && !state.exists());
}

fn unpack(archive: &Path, folder: &Path) {
    output_of(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(folder));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_three_packages_hold_one_binary_that_needs_glibc_2_27_and_mines() {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    output_of(&mut Command::new(in_project("systemd/package")));
    let (packages, root) = (Path::new(&in_project("target/packages")).to_owned(), tempfile::tempdir().unwrap());
    let checked = output_of(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&packages));
    assert_eq!(checked.matches(": OK").count(), 3);

    let portable = format!("reaperd-{VERSION}-linux-x86_64");
    unpack(&packages.join(format!("{portable}.tar.gz")), root.path());
    output_of(
        Command::new("dpkg").arg("-x").arg(packages.join(format!("reaperd_{VERSION}_amd64.deb"))).arg(root.path()),
    );
    let hive = Hive::install(|folder| unpack(&packages.join(format!("hiveos/reaperd-{VERSION}.tar.gz")), folder));
    let binary = root.path().join(portable).join("reaperd");
    for copy in [root.path().join("usr/bin/reaperd"), hive.path("hive/miners/custom/reaperd/reaperd")] {
        assert!(fs::read(&copy).unwrap() == fs::read(&binary).unwrap(), "{copy:?}");
    }

    let headers = output_of(Command::new("objdump").arg("--private-headers").arg(&binary));
    let mut needed = headers.lines().filter_map(|line| line.trim().strip_prefix("NEEDED"));
    let of_glibc = ["libc", "libm", "libdl", "libpthread", "librt", "libutil", "ld-linux-x86-64"];
    assert!(needed.all(|library| of_glibc.contains(&library.trim().split('.').next().unwrap())), "{headers}");
    let versions = headers.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_"));
    let newest =
        versions.map(|version| Vec::from_iter(version.split('.').map(|part| part.parse::<u32>().unwrap()))).max();
    assert!(newest.as_ref().is_some_and(|newest| newest[..] <= [2, 27][..]), "{newest:?}");

    let pool = StratumPool::start(Sha256d);
    let line = format!("-a sha256d -o {} -u rig -d cpu --shares 3", pool.address);
    output_of(
        Command::new(&binary).args(line.split(' ')).current_dir(root.path()).env_clear().env("HOME", root.path()),
    );
    assert_eq!(pool.valid(), 3);
    let flight_sheet =
        format!("CUSTOM_URL={} CUSTOM_ALGO=sha256d CUSTOM_TEMPLATE=rig CUSTOM_USER_CONFIG='-d cpu'", pool.address);
    let _miner = hive.start(&flight_sheet, |_| {});
    pool.expect_shares(3);
    eventually("a rate", || hive.stats().0 > 0.0);
}
