//! The system and the user's permissions. None of this calls a driver.

use super::report::{Finding, Sink};
use crate::{
    compute::tuning_store,
    opencl,
    platform::storage,
    rig::{Device, Threads},
};
use anyhow::Result;
use nix::unistd::{self, Gid, Group, Uid};
use std::{env, fs, path::Path};

/// The variables with which users steer a driver.
const VARIABLES: [&str; 6] = [
    "OCL_ICD_VENDORS",
    "RUSTICL_ENABLE",
    "RUSTICL_FEATURES",
    "HSA_OVERRIDE_GFX_VERSION",
    "ROC_ENABLE_PRE_VEGA",
    "GPU_DEVICE_ORDINAL",
];
const CARD_GROUPS: [&str; 2] = ["render", "video"];

pub fn examine(sink: Sink) -> Result<()> {
    system(sink)?;
    permissions(sink)
}

/// What follows `key` on the first line of the file that starts with it.
fn field(path: &str, key: &str) -> String {
    let text = fs::read_to_string(path).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(key));
    value.map_or("unknown", |value| value.trim_matches([' ', '\t', ':', '=', '"'])).into()
}

fn listed(items: impl Iterator<Item = String>) -> String {
    Some(Vec::from_iter(items).join(", ")).filter(|list| !list.is_empty()).unwrap_or("none".into())
}

fn system(sink: Sink) -> Result<()> {
    let (name, kernel) = (field("/etc/os-release", "PRETTY_NAME"), field("/proc/sys/kernel/osrelease", ""));
    let mut files = Vec::from_iter(opencl::driver_files());
    files.sort();
    let variables = VARIABLES.iter().filter_map(|name| Some(format!("{name}={}", env::var(name).ok()?)));
    sink(Finding::Heading("System".into()))?;
    [
        ("reaperd", format!("{} for {}", env!("CARGO_PKG_VERSION"), env::consts::ARCH)),
        ("system", format!("{name}, Linux {kernel}")),
        ("processor", format!("{}, {}", field("/proc/cpuinfo", "model name"), Device::cpu(Threads::default()).name())),
        ("memory", field("/proc/meminfo", "MemTotal")),
        ("driver files", listed(files.iter().map(|file| file.display().to_string()))),
        ("variables", listed(variables)),
    ]
    .into_iter()
    .try_for_each(|(label, text)| sink(Finding::fact(label, text)))
}

fn permissions(sink: Sink) -> Result<()> {
    sink(Finding::Heading("Permissions".into()))?;
    let own = [unistd::getgroups().unwrap_or_default(), vec![Gid::effective()]].concat();
    let is_member = |name: &&str| Group::from_name(name).ok().flatten().is_some_and(|group| own.contains(&group.gid));
    sink(Finding::fact("user", if Uid::effective().is_root() { "root" } else { "not root" }))?;
    sink(Finding::fact("card groups", listed(CARD_GROUPS.into_iter().filter(is_member).map(Into::into))))?;
    let hints = opencl::access_hints();
    sink(Finding::fact("card nodes", if hints.is_empty() { "nothing is in the way" } else { "see what to fix" }))?;
    hints.into_iter().try_for_each(|hint| sink(Finding::Fix(hint)))?;

    for (label, folder, variable, loss) in [
        ("state", storage::state_folder(), "STATE_DIRECTORY", "every start tunes again"),
        ("cache", storage::cache_folder(), "CACHE_DIRECTORY", "every start compiles again"),
        ("runtime", storage::runtime_folder(), "RUNTIME_DIRECTORY", "there is no control socket"),
    ] {
        let try_writing = |folder: &Path| storage::create_folder(folder).and_then(|()| tempfile::tempfile_in(folder));
        let problem = match folder.as_deref().map(try_writing) {
            Some(Ok(_)) => None,
            Some(Err(error)) => Some(format!("cannot be written ({})", error.kind())),
            None => Some("is not set".into()),
        };
        sink(Finding::fact(label, format!("the folder {}", problem.as_deref().unwrap_or("can be written"))))?;
        if let Some(problem) = problem {
            sink(Finding::Fix(format!(
                "the {label} folder {problem}, so {loss}; correct its owner, or set {variable}"
            )))?;
        }
    }
    tuning_store::writable_path().err().map_or(Ok(()), |error| sink(Finding::Fix(format!("{error:#}"))))
}
