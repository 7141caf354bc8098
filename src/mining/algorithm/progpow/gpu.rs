//! ProgPoW on one device: the DAG of one epoch, and the kernels of the periods around the current one.

use super::{
    dag::{self, Dag},
    dag_build::DagBuild,
    light_caches,
    params::{self, DAG_BUFFERS},
    period::{self, ProgramKey},
    periods::Periods,
    reference::Padding,
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{
            BuildStage, BuiltDataset, Readiness, Scan,
            gpu::{KernelConfig, Plan},
        },
    },
    opencl::{self, Arg, Context, Event, Kernel, Program, Queue},
};
use anyhow::Result;
use std::{
    mem,
    ops::RangeInclusive,
    sync::{Arc, Weak},
};

pub struct ProgPowPlan {
    // First, because a build's queue must end before its kernel is released.
    dag: DagState,
    build_kernel: Kernel,
    context: Context,
    config: KernelConfig,
    periods: Periods,
    /// The latest dataset that was prepared, and the one before it, to which a chain may go back.
    recent: [Option<DatasetKey>; 2],
    prefetches: bool,
}

enum DagState {
    /// A card seldom has room for two DAGs, so the next is allocated only once no self-test holds the old one.
    Absent(Weak<Dag>),
    Building(Box<DagBuild>),
    Built(Arc<Dag>),
}

impl DagState {
    fn present(&self) -> Option<&Dag> {
        match self {
            Self::Absent(_) => None,
            Self::Building(build) => Some(&build.dag),
            Self::Built(dag) => Some(dag),
        }
    }

    fn built(&self) -> Option<&Arc<Dag>> {
        if let Self::Built(dag) = self { Some(dag) } else { None }
    }
}

impl ProgPowPlan {
    pub fn new(
        context: &Context,
        program: &Program,
        config: &KernelConfig,
        padding: &'static Padding,
    ) -> opencl::Result<Self> {
        Ok(Self {
            dag: DagState::Absent(Weak::new()),
            build_kernel: program.kernel("progpow_build")?,
            context: context.clone(),
            config: config.clone(),
            periods: Periods::new(context, config, padding)?,
            recent: [None; 2],
            prefetches: false,
        })
    }

    /// Frees the DAG of any other epoch, and allocates this one's. Returns the kernel's key once the DAG is allocated.
    fn make_room(&mut self, dataset: DatasetKey) -> Result<Option<ProgramKey>> {
        if self.dag.present().is_none_or(|dag| !dag.dataset.has_dag_of(dataset)) {
            // Check first, so that a working DAG is not freed for one that can never fit.
            dag::check_room(&self.context.device, dataset)?;
            self.periods.keep_only(|key| key.dataset.has_dag_of(dataset));
            if self.dag.present().is_some() {
                self.dag = DagState::Absent(self.dag.built().map(Arc::downgrade).unwrap_or_default());
            }
            if matches!(&self.dag, DagState::Absent(last) if last.strong_count() == 0) {
                self.dag = DagState::Building(DagBuild::new(&self.context, dataset, &self.config)?.into());
            }
        }
        Ok(self.dag.present().map(|dag| ProgramKey { dataset, layout: dag.layout }))
    }

    fn build_slice(&mut self, dataset: DatasetKey) -> Result<()> {
        if let DagState::Building(mut build) = mem::replace(&mut self.dag, DagState::Absent(Weak::new())) {
            let cache = light_caches::get(dataset.epoch);
            self.dag = match build.advance(&self.build_kernel, &cache)? {
                true => DagState::Built(build.finish(&cache)?),
                false => DagState::Building(build),
            };
        }
        Ok(())
    }
}

impl Plan for ProgPowPlan {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        period::sizes(&self.context.device, &self.config)
    }

    fn prepare(&mut self, dataset: DatasetKey) -> Result<Readiness> {
        let Some(present) = self.make_room(dataset)? else { return Ok(Readiness::Waiting) };
        let next = ProgramKey { dataset: dataset.later(1), ..present };
        if self.recent[0] != Some(dataset) {
            self.recent = [Some(dataset), self.recent[0]];
        }
        let is_recent =
            |other: ProgramKey| self.recent.contains(&Some(other.dataset)) && other.layout == present.layout;
        self.periods.keep_only(|other| other == next || (is_recent(other) && other.dataset.has_dag_of(dataset)));

        self.periods.request(present)?;
        if !light_caches::request_light_cache(dataset) {
            return Ok(Readiness::Waiting);
        }
        let Some(dag) = self.dag.built() else { return self.build_slice(dataset).map(|()| Readiness::Advancing) };
        self.periods.test_with(dag);
        if !self.periods.collect(present)? {
            return Ok(Readiness::Waiting);
        }
        if self.prefetches && !dataset.is_trial() {
            self.periods.request(next)?;
            self.periods.test_with(dag);
        }
        Ok(Readiness::Ready)
    }

    fn built_dataset(&self) -> Option<BuiltDataset> {
        let dag = self.dag.built()?;
        Some(BuiltDataset {
            context: self.context.clone(),
            buffers: dag.entries.buffers.len(),
            is_whole: true,
            data: dag.clone(),
        })
    }

    fn adopt(&mut self, built: BuiltDataset) {
        if let Ok(dag) = built.data.downcast::<Dag>()
            && built.context.is(&self.context)
            && dag.min_buffers == params::value(&self.config.own, &DAG_BUFFERS)
        {
            self.dag = DagState::Built(dag);
        }
    }

    fn enable_prefetch(&mut self, may_fall_back: bool) {
        (self.prefetches, self.periods.may_fall_back) = (true, may_fall_back);
    }

    fn background_build(&self) -> Option<BuildStage> {
        self.periods.build_stage()
    }

    unsafe fn launch(&self, queue: &Queue, slot: usize, scan: &Scan, output: [Arg; 2]) -> opencl::Result<Event> {
        let kernel = self.periods.kernel(scan.header.dataset()).ok_or_else(period::not_built)?;
        // SAFETY: the caller's promise is the same.
        unsafe { kernel.launch(queue, slot, scan, output) }
    }
}
