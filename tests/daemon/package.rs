//! The Debian package's scripts, on a root folder of their own.

use crate::support::{in_project, output_of};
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
