//! Autolykos 2 on one device: the table that is being searched, and the one that is being built.

use super::{
    kernels::build_group,
    table::{self, Table},
    table_build::{BuildKernel, TableBuild},
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{
            BuiltDataset, Readiness, Scan,
            gpu::{KernelConfig, Plan, SplitBuffer, launch_sizes},
        },
    },
    opencl::{self, Arg, Context, Event, Kernel, Program, Queue},
    util::text,
};
use anyhow::Result;
use std::{
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{debug, info, warn};

const SEARCH: &str = "autolykos2_search";
const MAX_LAUNCH: usize = 1 << 30;

pub struct AutolykosPlan {
    // First, because a build's queue must end before its kernel is released.
    /// Of the next height while there is a table, and otherwise of the height that is wanted.
    build: Option<TableBuild>,
    table: Option<Arc<Table>>,
    /// The memory of the last table but one, in which the next is built.
    spare: Option<SplitBuffer>,
    build_kernel: BuildKernel,
    search: Kernel,
    context: Context,
    group: usize,
    prefetches: bool,
    /// A second table is asked for once at each height.
    has_asked_for_spare: bool,
    /// When the search stopped for the table that is wanted.
    paused: Option<Instant>,
    /// There is a table every two minutes, so the log has only changes. It last gave these rows and rows stored.
    logged_rows: Option<(u32, u32)>,
    logged_prefetching: Option<bool>,
}

impl AutolykosPlan {
    pub fn new(context: &Context, program: &Program, config: &KernelConfig) -> opencl::Result<Self> {
        let (kernel, compute_units) = (program.kernel("autolykos2_build")?, context.device.compute_units);
        Ok(Self {
            build: None,
            table: None,
            spare: None,
            build_kernel: BuildKernel { kernel, group: build_group(config), compute_units },
            search: program.kernel(SEARCH)?,
            context: context.clone(),
            group: config.group,
            prefetches: false,
            has_asked_for_spare: false,
            paused: None,
            logged_rows: None,
            logged_prefetching: None,
        })
    }

    /// Gives up any table of another height, and returns the build of this one.
    fn take_build(&mut self, dataset: DatasetKey) -> Result<TableBuild> {
        // First, so that a working table is not given up for one that can never fit.
        let rows = table::rows_to_store(&self.context.device, dataset)?;
        let old = self.table.take().and_then(Arc::into_inner).map(|table| table.store);
        self.spare = old.or(self.spare.take()).filter(|store| store.rows == rows);
        let abandoned = match self.build.take() {
            Some(build) if build.dataset == dataset => return Ok(build),
            other => other.map(TableBuild::abandon).filter(|store| store.rows == rows),
        };
        let queue = self.context.queue()?;
        let store = abandoned
            .or_else(|| self.spare.take())
            .map_or_else(|| table::allocate(&self.context, &queue, dataset), Ok)?;
        let build = TableBuild::new(&self.build_kernel, queue, store, dataset);
        if table::is_real(&self.context.device, dataset)
            && self.logged_rows.is_none_or(|(rows, _)| rows != dataset.rows)
        {
            let (device, size) = (self.context.device.id(), text::bytes(dataset.dag_bytes()));
            info!(
                event = "dag",
                device,
                epoch = dataset.epoch,
                "{device} is building the {} {} ({size})",
                dataset.algorithm,
                dataset.name()
            );
        }
        Ok(build)
    }

    /// Builds a slice of the next height's table, if there is room for all of it.
    fn prefetch(&mut self, table: &Table) -> Result<()> {
        let (info, next) = (&self.context.device, table.dataset.later(1));
        if !std::mem::replace(&mut self.has_asked_for_spare, true) {
            if let Ok(rows) = table::rows_to_store(info, next) {
                let queue = self.context.queue()?;
                let spare = self.spare.take().filter(|store| store.rows == rows);
                let store = spare.or_else(|| table::allocate_second(&self.context, &queue, table, rows));
                self.build = store.map(|store| TableBuild::new(&self.build_kernel, queue, store, next));
            }
            self.log_prefetching(table.dataset);
        }
        self.build.as_mut().map_or(Ok(()), |build| Ok(build.advance_beside(&self.build_kernel, table)?))
    }

    fn log_prefetching(&mut self, dataset: DatasetKey) {
        let (info, has_room) = (&self.context.device, self.build.is_some());
        if table::is_real(info, dataset) && self.logged_prefetching.replace(has_room) != Some(has_room) {
            match has_room {
                true => info!("{} builds each block's table ahead of time", info.id()),
                false => info!("{} has no room for a second table, so it pauses at each block", info.id()),
            }
        }
    }

    fn log_built(&mut self, Table { dataset, store, .. }: &Table, waited: Duration) {
        let (device, algorithm, name) = (self.context.device.id(), dataset.algorithm, dataset.name());
        debug!("{device} waited {:.3} s for the {name}", waited.as_secs_f64());
        let rows = (dataset.rows, store.rows);
        if !table::is_real(&self.context.device, *dataset) || self.logged_rows.replace(rows) == Some(rows) {
            return;
        }
        let (split, epoch) = (store.describe_split(), dataset.epoch);
        info!(
            event = "dag",
            device, epoch, "{device} has built the {algorithm} {name}{split}, and a sample matches the CPU"
        );
        if store.rows < dataset.rows {
            let [stored, whole] =
                [DatasetKey { rows: store.rows, ..*dataset }, *dataset].map(|key| text::bytes(key.dag_bytes()));
            warn!(
                "{device} has room for {stored} of the table's {whole}; it computes the other rows, which is much slower"
            );
        }
    }
}

impl Plan for AutolykosPlan {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        launch_sizes(&self.context.device, self.group, MAX_LAUNCH)
    }

    fn prepare(&mut self, dataset: DatasetKey) -> Result<Readiness> {
        if let Some(table) = self.table.clone().filter(|table| table.dataset == dataset) {
            if self.prefetches && !dataset.is_trial() {
                self.prefetch(&table)?;
            }
            return Ok(Readiness::Ready);
        }
        let mut build = self.take_build(dataset)?;
        let paused = *self.paused.get_or_insert_with(Instant::now);
        if build.advance(&self.build_kernel)? {
            let table = build.finish()?;
            self.log_built(&table, paused.elapsed());
            (self.table, self.has_asked_for_spare, self.paused) = (Some(table.into()), false, None);
        } else {
            self.build = Some(build);
        }
        Ok(Readiness::Advancing)
    }

    fn built_dataset(&self) -> Option<BuiltDataset> {
        let table = self.table.clone()?;
        Some(BuiltDataset {
            context: self.context.clone(),
            buffers: table.store.buffers.len(),
            is_whole: table.store.rows == table.dataset.rows,
            data: table,
        })
    }

    fn adopt(&mut self, built: BuiltDataset) {
        self.table = built.data.downcast().ok().filter(|_| built.context.is(&self.context));
    }

    fn enable_prefetch(&mut self, _: bool) {
        self.prefetches = true;
    }

    unsafe fn launch(&self, queue: &Queue, _: usize, scan: &Scan, output: [Arg; 2]) -> opencl::Result<Event> {
        let table = self.table.as_ref().filter(|table| table.dataset == scan.header.dataset());
        let problem =
            || opencl::Error::Arguments { kernel: SEARCH, problem: "it has no table for their height".into() };
        let (table, shape) = table.map(|table| (table, table.shape_words())).ok_or_else(problem)?;
        let args = [&output[..], &[Arg::words(&shape)], &table.store.args()].concat();
        // SAFETY: the kernel reads only the rows that the shape calls stored.
        unsafe { queue.launch(&self.search, scan.count as usize, self.group, &args) }
    }
}
