//! Builds and self-tests a device's kernels, each on a thread of its own, while the device mines.
//!
//! An algorithm whose kernel fails is set aside and tried again later. That says nothing yet about the
//! device, which may do other work well.

use crate::{
    config::GpuSettings,
    mining::{
        algorithm,
        pow::Algorithm,
        search::{Device, Searcher},
    },
};
use anyhow::{Result, anyhow};
use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    thread::JoinHandle,
    time::{Duration, Instant},
};
use tracing::info;

const FIRST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// Building a kernel may take this many times as long as a launch may.
const BUILD_PATIENCE: u32 = 10;
/// A longer gap between two looks at a build may be one in which the whole process stood still.
const LONGEST_COUNTED_GAP: Duration = Duration::from_secs(1);

pub struct Workshop {
    pub settings: GpuSettings,
    device: Device,
    builds: BTreeMap<Algorithm, Build>,
    setbacks: BTreeMap<Algorithm, Setback>,
}

struct Build {
    thread: JoinHandle<Result<Box<dyn Searcher>>>,
    waited: Duration,
    last_look: Instant,
}

struct Setback {
    wait: Wait,
    /// `None` once the algorithm has passed its self-test again.
    until: Option<Instant>,
}

/// The time until the next try, which doubles with each failure that follows the last one closely.
#[derive(Default)]
pub struct Wait(Option<(Duration, Instant)>);

impl Wait {
    pub fn after_failure(&mut self) -> Duration {
        let recent = self.0.filter(|(wait, failed)| failed.elapsed() < *wait + LONGEST_WAIT);
        let wait = recent.map_or(FIRST_WAIT, |(wait, _)| LONGEST_WAIT.min(2 * wait));
        self.0 = Some((wait, Instant::now()));
        wait
    }
}

impl Workshop {
    pub fn new(device: Device, settings: GpuSettings) -> Self {
        Self { settings, device, builds: BTreeMap::new(), setbacks: BTreeMap::new() }
    }

    /// A build that is dropped runs to its end unheeded.
    pub fn keep_only(&mut self, algorithms: &[Algorithm]) {
        self.builds.retain(|algorithm, _| algorithms.contains(algorithm));
        self.setbacks.retain(|algorithm, _| algorithms.contains(algorithm));
    }

    /// Which of these to build in spare time, if there is any.
    pub fn next_of(&self, missing: &[Algorithm]) -> Option<Algorithm> {
        missing.iter().copied().find(|&algorithm| self.builds.is_empty() && self.may_start(algorithm))
    }

    /// How long a call into the driver may take now. Some drivers hold up launches while they compile.
    pub fn patience(&self) -> Duration {
        self.settings.hang_after * if self.builds.is_empty() { 1 } else { BUILD_PATIENCE }
    }

    pub fn may_start(&self, algorithm: Algorithm) -> bool {
        let until = self.setbacks.get(&algorithm).and_then(|setback| setback.until);
        !self.builds.contains_key(&algorithm) && until.is_none_or(|until| Instant::now() >= until)
    }

    pub fn start(&mut self, algorithm: Algorithm) -> Result<()> {
        let (device, tuning) = (self.device.clone(), self.settings.tuning.clone());
        if device.opencl().is_some() {
            info!("{} is building and testing its {algorithm} kernel", device.id());
        }
        let thread = thread::Builder::new().name(format!("build-{algorithm}"));
        let thread = thread.spawn(move || algorithm::recipe(algorithm).searcher(&device, &tuning))?;
        self.builds.insert(algorithm, Build { thread, waited: Duration::ZERO, last_look: Instant::now() });
        Ok(())
    }

    /// A build that has finished, or taken too long.
    pub fn ended_build(&mut self) -> Option<Algorithm> {
        let patience = self.patience();
        self.builds.iter_mut().find_map(|(&algorithm, build)| {
            build.waited += std::mem::replace(&mut build.last_look, Instant::now()).elapsed().min(LONGEST_COUNTED_GAP);
            (build.thread.is_finished() || build.waited > patience).then_some(algorithm)
        })
    }

    pub fn collect(&mut self) -> Option<(Algorithm, Result<Box<dyn Searcher>>)> {
        let algorithm = self.ended_build()?;
        let Build { thread, waited, .. } = self.builds.remove(&algorithm)?;
        let result = match thread.is_finished() {
            true => thread.join().unwrap_or_else(|_| Err(anyhow!("its build panicked"))),
            false => Err(anyhow!("its build is hung: the driver has not answered for {} s", waited.as_secs())),
        };
        if let (Ok(_), Some(setback)) = (&result, self.setbacks.get_mut(&algorithm)) {
            setback.until = None;
        }
        Some((algorithm, result))
    }

    /// Returns the time until the next try.
    pub fn set_aside(&mut self, algorithm: Algorithm) -> Duration {
        let setback = self.setbacks.entry(algorithm).or_insert(Setback { wait: Wait::default(), until: None });
        let wait = setback.wait.after_failure();
        setback.until = Some(Instant::now() + wait);
        wait
    }

    /// The algorithms that have failed, and not passed since.
    pub fn unsuited(&self) -> BTreeSet<Algorithm> {
        self.setbacks.iter().filter(|(_, setback)| setback.until.is_some()).map(|(&algorithm, _)| algorithm).collect()
    }
}
