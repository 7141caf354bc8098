//! Drivers report a sandbox as "no device" or "out of memory". This names the real cause.

use std::{
    collections::HashSet,
    env, fs,
    path::{Path, PathBuf},
};

/// What on this machine may be keeping a driver from its work.
pub fn access_hints() -> Vec<String> {
    hints(Path::new("/dev"), &env::temp_dir())
}

/// The drivers that are installed and the nodes that they have made. A new card changes one or the other.
pub fn driver_files() -> HashSet<PathBuf> {
    let vendors = env::var_os("OCL_ICD_VENDORS").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_gpu_node =
        |node: &PathBuf| ["/dev/nvidia", "/dev/kfd"].iter().any(|start| node.to_string_lossy().starts_with(start));
    entries("/dev".as_ref()).filter(is_gpu_node).chain(entries("/dev/dri".as_ref())).chain(entries(&vendors)).collect()
}

fn hints(dev: &Path, temporary: &Path) -> Vec<String> {
    let mut nodes: Vec<PathBuf> = ["nvidiactl", "nvidia-uvm", "kfd"].map(|n| dev.join(n)).into();
    let render_nodes = fs::read_dir(dev.join("dri")).into_iter().flatten().flatten();
    let is_render_node = |node: &fs::DirEntry| node.file_name().as_encoded_bytes().starts_with(b"renderD");
    nodes.extend(render_nodes.filter(is_render_node).map(|node| node.path()));

    let mut hints = Vec::new();
    for node in nodes.iter().filter(|node| node.exists()) {
        if let Err(error) = fs::File::options().read(true).write(true).open(node) {
            hints.push(format!(
                "{} cannot be opened ({error}): join its group (render or video), and under \
                 systemd check DeviceAllow=, PrivateDevices= and SELinux",
                node.display()
            ));
        }
    }
    if nodes[0].exists() && !nodes[1].exists() {
        let node = nodes[1].display();
        hints.push(format!("{node} is missing: run `nvidia-modprobe -u -c 0` as root"));
    }
    if let Err(error) = tempfile::tempfile_in(temporary) {
        hints.push(format!(
            "{} is not writable ({}), and drivers compile there: under systemd, pair \
             ProtectSystem=strict with PrivateTmp=yes",
            temporary.display(),
            error.kind()
        ));
    }
    hints
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sandbox_hint_names_the_path_and_the_setting() {
        let dev = tempfile::tempdir().unwrap();
        assert!(hints(dev.path(), dev.path()).is_empty());

        // Not even root can open a folder for writing.
        fs::create_dir_all(dev.path().join("dri/renderD128")).unwrap();
        fs::write(dev.path().join("nvidiactl"), "").unwrap();
        let found = hints(dev.path(), &dev.path().join("absent"));
        assert!(found[0].contains("dri/renderD128") && found[0].contains("DeviceAllow="));
        assert!(found[1].contains("nvidia-uvm is missing"));
        assert!(found[2].contains("absent is not writable") && found[2].contains("PrivateTmp="));
    }
}
