//! A config that is built from flags. `run` parses the text that `init` writes, so the flags mean the same to both.

use super::Config;
use crate::{jobs::GIMPS_KINDS, mersenne::queue::GimpsKind, rig::DeviceSelector};
use std::path::Path;

const EXAMPLE: &str = include_str!("../../config/reaperd.toml");
/// From this line on, the example holds only what is optional.
const OPTIONAL_PART: &str = "\n# The rest is optional";

pub struct Draft {
    pub devices: Vec<DeviceSelector>,
    /// Keys that the example has commented out, with their values.
    pub options: Vec<(&'static str, toml::Value)>,
    /// Each pool's keys and values.
    pub pools: Vec<Vec<(&'static str, String)>>,
    /// The absolute path of a folder with GIMPS work.
    pub gimps_folder: Option<String>,
}

impl Draft {
    /// The error starts with the key at fault.
    pub fn config(&self) -> Result<Config, String> {
        Config::parse(Path::new(""), &self.commented()).map_err(|error| error.problem)
    }

    pub fn commented(&self) -> String {
        let devices = if self.devices.is_empty() { &[DeviceSelector::AllGpus][..] } else { &self.devices };
        let devices = Vec::from_iter(devices.iter().map(ToString::to_string));
        let mut text = format!(
            "# reaperd's config. Test it with `reaperd check --connect FILE`, and start it with `reaperd run FILE`.\n\n\
             # \"gpu\" is every GPU. `reaperd devices` lists other names: \"cpu\", \"gpu:0\", \"0000:01:00.0\".\n\
             devices = {devices:?}\n"
        );
        for (index, pool) in self.pools.iter().enumerate() {
            text += if index == 0 { "\n# Pools are tried in the order written.\n" } else { "\n# A backup.\n" };
            text += &pool_section(pool.iter().map(|(key, value)| (*key, value.as_str())));
        }
        text.extend(self.gimps_folder.as_deref().map(gimps_tasks));
        let optional = EXAMPLE.find(OPTIONAL_PART).map_or("", |start| &EXAMPLE[start..]);
        let mut unset = self.options.clone();
        for line in optional.lines() {
            let option = unset.extract_if(.., |(key, _)| line.starts_with(&format!("#{key} = "))).next();
            text += &option.map_or(format!("{line}\n"), |(key, value)| format!("{key} = {value}\n"));
        }
        text
    }
}

/// Factoring comes first, because a factor makes a test unnecessary.
fn gimps_tasks(folder: &str) -> String {
    let task = |kind: &GimpsKind| {
        let (name, title, folder) = (kind.name, kind.title, toml::Value::from(folder));
        format!(
            "\n# The lines for {title}. docs/gimps.md says how their results reach GIMPS.\n\
             [[task]]\nname = \"{name}\"\nkind = \"{name}\"\nfolder = {folder}\n\
             #user = \"your GIMPS user ID\"\n#computer = \"its name\"\n"
        )
    };
    GIMPS_KINDS.map(task).concat()
}

pub(super) fn pool_section<'a>(values: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    values.fold("[[pool]]\n".into(), |text, (key, value)| format!("{text}{key} = {}\n", toml::Value::from(value)))
}
