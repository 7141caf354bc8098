//! Builds and self-tests a device's kernels, each on a thread of its own, while the device mines.

use crate::{
    compute::{self, Tunable},
    mining::{algorithm, pow::Algorithm, search::Searcher},
    rig::{Device, DriverHang, WaitClock, params::Choices, settings::DeviceSettings},
    util::background,
};
use anyhow::{Result, anyhow};
use std::{collections::HashMap, io, sync::Arc, thread::JoinHandle, time::Duration};
use tracing::info;

#[derive(Default)]
pub struct BuildQueue {
    pub settings: Arc<DeviceSettings>,
    builds: HashMap<Algorithm, Build>,
}

pub struct Built {
    pub searcher: Box<dyn Searcher>,
    /// What was asked for, which a fallback may have replaced.
    pub choices: Choices,
}

struct Build {
    thread: JoinHandle<Result<Built>>,
    clock: WaitClock,
}

impl BuildQueue {
    /// A dropped build's thread runs to its end, and its result is ignored.
    pub fn keep_only(&mut self, algorithms: &[Algorithm]) {
        self.builds.retain(|algorithm, _| algorithms.contains(algorithm));
    }

    pub fn is_idle(&self) -> bool {
        self.builds.is_empty()
    }

    pub fn is_building(&self, algorithm: Algorithm) -> bool {
        self.builds.contains_key(&algorithm)
    }

    /// How long a call into the driver may take now.
    pub fn time_limit(&self) -> Duration {
        self.settings.call_timeout(!self.is_idle())
    }

    /// With `is_short_of_memory`, it starts from the smallest variant.
    pub fn start(&mut self, device: &Device, algorithm: Algorithm, is_short_of_memory: bool) -> io::Result<()> {
        if device.opencl().is_some() {
            info!("{} is building and testing its {algorithm} kernel", device.id());
        }
        let (device, settings) = (device.clone(), self.settings.clone());
        let build = move || {
            let imp = algorithm::implementation(algorithm);
            let choices = compute::resolve(imp, None, &device, &settings);
            let first = if is_short_of_memory { imp.smallest() } else { choices.clone() };
            let tested = |choices: &Choices| imp.tested_searcher(&device, choices);
            let mut searcher = compute::build_checked(imp, &device, &first, tested)?;
            searcher.enable_prefetch(true);
            Ok(Built { searcher, choices })
        };
        let thread = background::compiler_thread(&format!("build-{algorithm}"), build)?;
        self.builds.insert(algorithm, Build { thread, clock: WaitClock::start() });
        Ok(())
    }

    /// A build that has finished, or taken too long.
    pub fn ended_build(&mut self) -> Option<Algorithm> {
        let time_limit = self.time_limit();
        self.builds.iter_mut().find_map(|(&algorithm, build)| {
            (build.clock.poll() > time_limit || build.thread.is_finished()).then_some(algorithm)
        })
    }

    pub fn collect(&mut self) -> Option<(Algorithm, Result<Built>)> {
        let algorithm = self.ended_build()?;
        let Build { thread, mut clock } = self.builds.remove(&algorithm)?;
        let result = match thread.is_finished() {
            true => thread.join().unwrap_or_else(|_| Err(anyhow!("its build panicked"))),
            false => Err(anyhow!(DriverHang(clock.poll())).context("its build is hung")),
        };
        Some((algorithm, result))
    }
}
