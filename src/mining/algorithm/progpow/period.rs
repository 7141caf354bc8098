//! One period's kernel: its source, its launch, and the self-test that it passes first.

use super::{
    dag::{Dag, Layout},
    epoch, generator,
    params::{self, DAG_CACHE_COPIES, HASHES_PER_LANE_GROUP},
    reference::{LANES, Padding},
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{
            KnownAnswers, Scan,
            gpu::{KernelConfig, Plan, Slot, launch_sizes},
        },
    },
    opencl::{self, Arg, Caching, Context, DeviceInfo, Event, Kernel, Queue, Shuffles, Source, cl_file},
};
use anyhow::{Context as _, Result, ensure};
use std::{
    ops::RangeInclusive,
    sync::{Arc, Weak},
};

/// A lane group computes the hashes of its 16 work-items in turn, so this covers every position.
pub const KNOWN_NONCES: u32 = LANES as u32;
const SEARCH: &str = "progpow_search";
const MAX_LAUNCH: usize = 1 << 27;
/// Register limits for one and two hashes per lane group. Without them, NVIDIA's compiler takes so many that too few
/// work-items fit. On an H100, 1,280 work-items of 48 registers, with four copies of the DAG cache, are no faster than
/// the default.
const NVIDIA_REGISTERS: [usize; 2] = [64, 96];

/// All that a kernel is compiled for, apart from its tuning.
#[derive(Clone, Copy, PartialEq)]
pub struct ProgramKey {
    pub dataset: DatasetKey,
    pub layout: Layout,
}

pub struct PeriodKernel {
    search: Kernel,
    key: ProgramKey,
    group: usize,
    /// Work-items take several nonces each if a launch has more than this.
    max_items: usize,
    sizes: RangeInclusive<u32>,
    /// The DAG that it was tested with, so that a launch never runs on another epoch's. Empty until the test.
    dag: Weak<Dag>,
}

pub fn sizes(info: &DeviceInfo, config: &KernelConfig) -> RangeInclusive<u32> {
    launch_sizes(info, config.group, MAX_LAUNCH)
}

pub fn known_answers(dataset: DatasetKey) -> KnownAnswers {
    KnownAnswers { dataset, nonces: KNOWN_NONCES, may_lose_finds: false }
}

pub fn not_built() -> opencl::Error {
    opencl::Error::Arguments { kernel: SEARCH, problem: "it is not built for their epoch and period".into() }
}

/// The source that the search kernel and the DAG kernel share.
pub fn item_source(info: &DeviceInfo, mut common: Source, config: &KernelConfig) -> Source {
    let shuffles = info.shuffles.filter(|_| config.is_fast);
    match shuffles {
        // Compilers declare the standard sub-group functions only for a later version of the language.
        Some(Shuffles::Khronos) => common.options = common.options.replace("-cl-std=CL1.2", "-cl-std=CL3.0"),
        // Sixteen lanes spill out of a thread's usual 128 registers. GPUs before Arc ignore the option.
        Some(Shuffles::Intel) => common.options += " -cl-intel-256-GRF-per-thread",
        None => {}
    }
    let common = common
        .define("INTEL_SHUFFLES", shuffles == Some(Shuffles::Intel))
        .define("KHRONOS_SHUFFLES", shuffles == Some(Shuffles::Khronos))
        .with(&[cl_file!("common/keccak.cl"), cl_file!("progpow/primitives.cl")]);
    common.with(&[cl_file!("progpow/dag_item.cl"), cl_file!("progpow/lanes.cl")])
}

impl ProgramKey {
    pub fn source(self, info: &DeviceInfo, common: Source, config: &KernelConfig, padding: &Padding) -> Source {
        let Self { dataset, layout } = self;
        let hashes = params::value(&config.own, &HASHES_PER_LANE_GROUP);
        let list = |name, words: &[u32]| {
            format!("#define {name} {}\n", Vec::from_iter(words.iter().map(|word| format!("{word:#x}"))).join(", "))
        };
        let mut source = item_source(info, common, config)
            .define("DAG_ENTRIES", dataset.rows as usize)
            .define("BUFFERS", if let Layout::Stored { buffers } = layout { buffers } else { 0 })
            .define("ENTRIES_PER_BUFFER", layout.entries_per_buffer(dataset) as usize)
            .define("LIGHT_ITEMS", epoch::cache_items(dataset.epoch) as usize)
            .define("SKIPS_L1", config.is_fast && info.takes_ptx && params::skips_l1(&config.own))
            .define("TABLE_COPIES", params::value(&config.own, &DAG_CACHE_COPIES))
            .define("HASHES_PER_TEAM", hashes)
            .with(&[&list("FIRST_PADDING", &padding.first), &list("LAST_PADDING", &padding.last)])
            .with(&[cl_file!("progpow/dag_cache.cl"), cl_file!("progpow/dag.cl")])
            .with(&[cl_file!("progpow/math.cl"), &generator::source(dataset.period), cl_file!("progpow/search.cl")]);
        if config.is_fast && info.takes_ptx && !params::has_persistent_groups(&config.own) {
            source.options += &format!(" -cl-nv-maxrregcount={}", NVIDIA_REGISTERS[hashes - 1]);
        }
        source
    }

    /// There are hundreds of periods in a day, so only the self-test's kernel is cached on disk.
    pub fn compile(self, context: &Context, source: &Source, config: &KernelConfig) -> opencl::Result<PeriodKernel> {
        let caching = if self.dataset.is_trial() { Caching::OnDisk } else { Caching::Skip };
        let persistent_items = context.device.compute_units * config.group;
        Ok(PeriodKernel {
            search: context.build(&source.text, &source.options, caching)?.kernel(SEARCH)?,
            key: self,
            group: config.group,
            max_items: if params::has_persistent_groups(&config.own) { persistent_items } else { usize::MAX },
            sizes: sizes(&context.device, config),
            dag: Weak::new(),
        })
    }
}

impl PeriodKernel {
    /// Compilers have been seen to get single periods wrong, so each one is tested.
    pub fn tested(mut self, dag: &Arc<Dag>, slot: &Slot) -> Result<Self> {
        let ProgramKey { dataset, layout } = self.key;
        ensure!(dataset.has_dag_of(dag.dataset) && layout == dag.layout, "the kernel was built for another DAG");
        self.dag = Arc::downgrade(dag);
        for known_scan in known_answers(dataset).edges() {
            let finds = slot.scan(&self, &known_scan.scan)?;
            known_scan.check(&finds).with_context(|| format!("the self-test of period {} failed", dataset.period))?;
        }
        Ok(self)
    }
}

impl Plan for PeriodKernel {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, _: usize, scan: &Scan, output: [Arg; 2]) -> opencl::Result<Event> {
        let dag = self.dag.upgrade().ok_or_else(not_built)?;
        let args = [&output[..], &dag.args()].concat();
        // SAFETY: the kernel reads entries modulo the length that it was built for, which is this DAG's.
        unsafe { queue.launch(&self.search, (scan.count as usize).min(self.max_items), self.group, &args) }
    }
}
