//! The `[[task]]` sections, and the task that top-level `[[pool]]` sections stand for.

use crate::{
    jobs::GIMPS_KINDS,
    mersenne::{
        factor::FACTORING,
        prp::{MAX_POWER, PRP_TESTS},
        queue::{FolderWork, GimpsKind},
        signature::{Attribution, parse_name},
    },
    mining::pool::PoolConfig,
    rig::{DeviceSelector, settings::read_selectors},
    util::toml_reader::{ConfigError, Section},
};

pub const KEYS: &[&str] =
    &["name", "kind", "devices", "pool", "folder", "proof_power", "stop_after_factor", "user", "computer"];
const MAX_TASKS: usize = 32;
const MAX_POOLS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct TaskConfig {
    pub name: String,
    pub devices: Vec<DeviceSelector>,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Mine(Vec<PoolConfig>),
    Gimps(FolderWork),
}

impl TaskConfig {
    pub fn pools(&self) -> &[PoolConfig] {
        match &self.work {
            Work::Mine(pools) => pools,
            Work::Gimps(_) => &[],
        }
    }

    pub fn gimps_work(&self) -> Option<&FolderWork> {
        match &self.work {
            Work::Mine(_) => None,
            Work::Gimps(work) => Some(work),
        }
    }
}

/// Returns the tasks in the order written, which is their priority on a device that they share.
pub fn read(top: &Section) -> Result<Vec<TaskConfig>, ConfigError> {
    let default_devices = read_selectors(top)?.unwrap_or(vec![DeviceSelector::AllGpus]);
    let sections = top.sections("task")?;
    if let Some(extra) = sections.get(MAX_TASKS) {
        return Err(extra.error("task", format!("at most {MAX_TASKS} tasks are allowed")));
    }
    let mut tasks: Vec<TaskConfig> = Vec::new();
    for (number, section) in (1..).zip(&sections) {
        let kind = section.word("kind", &[&["mine"][..], &GIMPS_KINDS.map(|gimps| gimps.name)].concat())?;
        let name = section.name("name")?.unwrap_or(format!("task{number}"));
        if name.parse::<DeviceSelector>().is_ok() {
            return Err(section.error("name", "it is also a device's name; choose another"));
        } else if tasks.iter().any(|task| task.name == name) {
            return Err(section.error("name", "an earlier task has this name; give each its own"));
        }
        if section.has("proof_power") && kind != Some(PRP_TESTS.name) {
            return Err(section.error("proof_power", "only a task with kind = \"prp\" makes proofs"));
        } else if section.has("stop_after_factor") && kind != Some(FACTORING.name) {
            return Err(section.error("stop_after_factor", "only a task with kind = \"factor\" finds factors"));
        }
        let mut devices = read_selectors(section)?.unwrap_or(default_devices.clone());
        let work = match GIMPS_KINDS.into_iter().find(|gimps| Some(gimps.name) == kind) {
            Some(gimps) => read_gimps_work(gimps, section, &mut devices)?,
            None => read_mining(section, top)?,
        };
        tasks.push(TaskConfig { name, devices, work });
    }
    if top.has("pool") || tasks.is_empty() {
        let pools = read_pools(top, "[[pool]]")?;
        let mut names = (1..).map(|number| if number == 1 { "main".into() } else { format!("main{number}") });
        let name = names.find(|name| tasks.iter().all(|task| task.name != *name)).unwrap_or_default();
        let first_pool = top.sections("pool")?.remove(0);
        let position = sections.iter().take_while(|section| section.offset() < first_pool.offset()).count();
        tasks.insert(position, TaskConfig { name, devices: default_devices, work: Work::Mine(pools) });
    }
    share_folders(&mut tasks);
    Ok(tasks)
}

/// Tells each GIMPS task which lines the other tasks in its folder take.
fn share_folders(tasks: &mut [TaskConfig]) {
    let all = Vec::from_iter(tasks.iter().filter_map(TaskConfig::gimps_work).cloned());
    for task in tasks {
        if let Work::Gimps(own) = &mut task.work {
            let others = all.iter().filter(|other| other.kind != own.kind && other.folder == own.folder);
            own.left_to_others = others.flat_map(|other| other.kind.line_kinds).copied().collect();
        }
    }
}

/// The devices of all tasks, or none if the config has no `devices` list.
pub fn named_devices(top: &Section) -> Result<Vec<DeviceSelector>, ConfigError> {
    let (default, sections) = (read_selectors(top)?, top.sections("task")?);
    let mut lists = sections.iter().map(read_selectors).collect::<Result<Vec<_>, _>>()?;
    if top.has("pool") || lists.is_empty() {
        lists.insert(0, None);
    }
    if default.is_none() && lists.iter().all(Option::is_none) {
        return Ok(Vec::new());
    }
    Ok(lists.into_iter().flat_map(|own| own.or(default.clone()).unwrap_or(vec![DeviceSelector::AllGpus])).collect())
}

fn read_mining(section: &Section, top: &Section) -> Result<Work, ConfigError> {
    if let Some(key) = ["folder", "computer"].into_iter().find(|key| section.has(key)) {
        Err(section.error(key, "a mining task has none; for GIMPS work, add kind = \"factor\" or kind = \"prp\""))
    } else if section.has("user") {
        Err(section.error("user", "a mining task has none; write it under [[task.pool]]"))
    } else if !section.has("pool") && top.has("pool") {
        Err(section.error("pool", "this task has none; write [[task.pool]] for its pools, and not [[pool]]"))
    } else {
        read_pools(section, "[[task.pool]]").map(Work::Mine)
    }
}

/// The CPU is dropped from inherited `devices`, where it may be listed for a mining task.
fn read_gimps_work(
    kind: &'static GimpsKind,
    section: &Section,
    devices: &mut Vec<DeviceSelector>,
) -> Result<Work, ConfigError> {
    if section.has("pool") {
        return Err(
            section.error("pool", format!("a {} task has none; give the pool a [[task]] of its own", kind.name))
        );
    }
    let had_cpu = devices.extract_if(.., |device| *device == DeviceSelector::Cpu).count() > 0;
    if had_cpu && (section.has("devices") || devices.is_empty()) {
        return Err(section.error("devices", kind.needs_opencl));
    }
    let missing = || section.error("folder", "missing from this task; name the folder that holds worktodo.txt");
    Ok(Work::Gimps(FolderWork {
        proof_power: section.integer("proof_power", 0..=MAX_POWER)?,
        stop_after_factor: section.flag("stop_after_factor")?.unwrap_or(true),
        attribution: Attribution {
            user: section.parsed("user", parse_name)?,
            computer: section.parsed("computer", parse_name)?,
            aid: None,
        },
        ..FolderWork::new(kind, section.path("folder")?.ok_or_else(missing)?)
    }))
}

fn read_pools(parent: &Section, spelling: &str) -> Result<Vec<PoolConfig>, ConfigError> {
    let sections = parent.sections("pool")?;
    if sections.is_empty() {
        return Err(
            parent.error("pool", format!("no pool is named; add a {spelling} section with url, algorithm and user"))
        );
    }
    if let Some(extra) = sections.get(MAX_POOLS) {
        return Err(extra.error("url", format!("at most {MAX_POOLS} pools are allowed in a task")));
    }
    let mut pools: Vec<PoolConfig> = Vec::new();
    for section in &sections {
        let pool = PoolConfig::read(section)?;
        if pool.name.is_some() && pools.iter().any(|earlier| earlier.name == pool.name) {
            return Err(section.error("name", "an earlier pool has this name; give each its own"));
        }
        pools.push(pool);
    }
    Ok(pools)
}
