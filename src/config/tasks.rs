//! The `[[task]]` sections, and the task that top-level `[[pool]]` sections stand for.

use crate::{
    mining::pool::PoolConfig,
    plumbing::toml_reader::{ConfigError, Section},
    rig::{DeviceSelector, settings::read_selectors},
};

pub const KEYS: &[&str] = &["name", "kind", "devices", "pool"];
const MAX_TASKS: usize = 32;
const MAX_POOLS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct TaskConfig {
    pub name: String,
    pub devices: Vec<DeviceSelector>,
    pub pools: Vec<PoolConfig>,
}

/// In the order written, which is the order in which they get a device that they share.
pub fn read(top: &Section) -> Result<Vec<TaskConfig>, ConfigError> {
    let usual_devices = read_selectors(top)?.unwrap_or(vec![DeviceSelector::AllGpus]);
    let sections = top.sections("task")?;
    if let Some(extra) = sections.get(MAX_TASKS) {
        return Err(extra.error("task", format!("at most {MAX_TASKS} tasks are allowed")));
    }
    let mut tasks: Vec<TaskConfig> = Vec::new();
    for (number, section) in (1..).zip(&sections) {
        section.word("kind", &["mine"])?;
        let name = section.name("name")?.unwrap_or(format!("task{number}"));
        if name.parse::<DeviceSelector>().is_ok() {
            return Err(section.error("name", "it is also a device's name; choose another"));
        } else if tasks.iter().any(|task| task.name == name) {
            return Err(section.error("name", "an earlier task has this name; give each its own"));
        }
        if !section.has("pool") && top.has("pool") {
            return Err(
                section.error("pool", "this task has none; write [[task.pool]] for its pools, and not [[pool]]")
            );
        }
        let devices = read_selectors(section)?.unwrap_or(usual_devices.clone());
        tasks.push(TaskConfig { name, devices, pools: read_pools(section, "[[task.pool]]")? });
    }
    if top.has("pool") || tasks.is_empty() {
        let pools = read_pools(top, "[[pool]]")?;
        let mut names = (1..).map(|number| if number == 1 { "main".into() } else { format!("main{number}") });
        let name = names.find(|name| tasks.iter().all(|task| task.name != *name)).unwrap_or_default();
        let first_pool = top.sections("pool")?.remove(0);
        let place = sections.iter().take_while(|section| section.offset() < first_pool.offset()).count();
        tasks.insert(place, TaskConfig { name, devices: usual_devices, pools });
    }
    Ok(tasks)
}

fn read_pools(home: &Section, spelling: &str) -> Result<Vec<PoolConfig>, ConfigError> {
    let sections = home.sections("pool")?;
    if sections.is_empty() {
        return Err(
            home.error("pool", format!("no pool is named; add a {spelling} section with url, algorithm and user"))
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
