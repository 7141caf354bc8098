//! The kernels of the last period, this one and the next. Each is compiled and tested on a thread of its own,
//! so that the device goes on mining.

use super::{
    dag::Dag,
    period::{self, PeriodKernel, ProgramKey},
    reference::Padding,
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{
            BuildStage,
            gpu::{KernelConfig, Slot},
        },
    },
    opencl::{self, Context},
    rig::params::{Choices, KERNEL},
    util::background,
};
use anyhow::{Context as _, Result, anyhow};
use parking_lot::Mutex;
use std::{
    sync::{Arc, Weak, mpsc},
    thread::JoinHandle,
    time::Instant,
};
use tracing::{debug, warn};

/// However fast a pool's heights jump, no more compilers than this run for one device.
const MAX_BUILDS: usize = 2;

/// What the build threads share. Each holds one reference, so the reference count also counts the threads.
struct PeriodCompiler {
    context: Context,
    config: KernelConfig,
    padding: &'static Padding,
    slot: Mutex<Slot>,
    /// A thread holds a reference to this until its compiler is done.
    compilers: Arc<()>,
}

pub struct Periods {
    compiler: Arc<PeriodCompiler>,
    /// Whether the plain kernel may stand in for one that fails.
    pub may_fall_back: bool,
    kept: Vec<Period>,
    /// Releasing a program can stall a driver, so that is left to the next thread.
    retired: Vec<PeriodKernel>,
}

struct Period {
    key: ProgramKey,
    /// The thread compiles at once, and then waits for a DAG to test with. Dropping this sender ends the wait.
    dag_sender: Option<mpsc::Sender<Weak<Dag>>>,
    thread: Option<JoinHandle<Result<PeriodKernel>>>,
    kernel: Option<PeriodKernel>,
}

impl Periods {
    pub fn new(context: &Context, config: &KernelConfig, padding: &'static Padding) -> opencl::Result<Self> {
        let (slot, context, config) = (Mutex::new(Slot::new(context, 0)?), context.clone(), config.clone());
        let compiler = Arc::new(PeriodCompiler { context, config, padding, slot, compilers: Arc::default() });
        Ok(Self { compiler, may_fall_back: false, kept: Vec::new(), retired: Vec::new() })
    }

    pub fn keep_only(&mut self, is_kept: impl Fn(ProgramKey) -> bool) {
        let others = self.kept.extract_if(.., |period| !is_kept(period.key));
        self.retired.extend(others.filter_map(|period| period.kernel));
    }

    /// Starts to build the kernel, unless it exists or too many builds are running.
    pub fn request(&mut self, key: ProgramKey) -> Result<()> {
        let is_new = self.kept.iter().all(|period| period.key != key);
        if is_new && Arc::strong_count(&self.compiler) <= MAX_BUILDS {
            let (compiler, may_fall_back) = (self.compiler.clone(), self.may_fall_back);
            let (retired, (dag_sender, dag)) = (std::mem::take(&mut self.retired), mpsc::channel());
            let compiling = compiler.compilers.clone();
            let work = move || {
                drop(retired);
                compiler.compile_and_test(key, compiling, &dag, may_fall_back)
            };
            let thread = background::compiler_thread("build-period", work).context("cannot start a thread")?;
            self.kept.push(Period { key, dag_sender: Some(dag_sender), thread: Some(thread), kernel: None });
        }
        Ok(())
    }

    /// Lets every test that waits for this DAG go ahead.
    pub fn test_with(&mut self, dag: &Arc<Dag>) {
        let waiting = self.kept.iter_mut().filter(|period| period.key.dataset.has_dag_of(dag.dataset));
        for dag_sender in waiting.filter_map(|period| period.dag_sender.take()) {
            let _ = dag_sender.send(Arc::downgrade(dag));
        }
    }

    /// A thread that only waits for the next epoch's DAG does not count.
    pub fn build_stage(&self) -> Option<BuildStage> {
        if Arc::strong_count(&self.compiler.compilers) > 1 {
            return Some(BuildStage::Compiling);
        }
        let with_dag = self.kept.iter().filter(|period| period.dag_sender.is_none());
        let mut threads = with_dag.filter_map(|period| period.thread.as_ref());
        threads.any(|thread| !thread.is_finished()).then_some(BuildStage::Testing)
    }

    /// Returns whether the kernel has passed its test. A failure shows only here, when its period has come.
    pub fn collect(&mut self, key: ProgramKey) -> Result<bool> {
        let Some(index) = self.kept.iter().position(|period| period.key == key) else { return Ok(false) };
        if let Some(thread) = self.kept[index].thread.take_if(|thread| thread.is_finished()) {
            let built = thread.join().unwrap_or_else(|_| Err(anyhow!("its build panicked")));
            self.kept[index].kernel = Some(built.inspect_err(|_| drop(self.kept.remove(index)))?);
        }
        Ok(self.kept[index].kernel.is_some())
    }

    pub fn kernel(&self, dataset: DatasetKey) -> Option<&PeriodKernel> {
        self.kept.iter().find(|period| period.key.dataset == dataset)?.kernel.as_ref()
    }
}

impl Drop for Periods {
    /// A thread holds the DAG only while it holds the slot, so after this the memory is free for other work.
    fn drop(&mut self) {
        drop(self.compiler.slot.lock());
    }
}

impl PeriodCompiler {
    fn compile_and_test(
        &self,
        key: ProgramKey,
        compiling: Arc<()>,
        dag: &mpsc::Receiver<Weak<Dag>>,
        may_fall_back: bool,
    ) -> Result<PeriodKernel> {
        let (info, began, period) = (&self.context.device, Instant::now(), key.dataset.period);
        let compile = |config: &KernelConfig| {
            let _compiling = self.compilers.clone();
            let source = key.source(info, config.common_source(info), config, self.padding);
            key.compile(&self.context, &source, config)
        };
        // The known answers are computed during the compile. If this thread cannot start, the test computes them.
        let answers = background::thread("known-answers", move || drop(period::known_answers(key.dataset).edges()));
        let (compiled, seconds) = (compile(&self.config), began.elapsed().as_secs_f64());
        drop(compiling);
        let _ = answers.map(JoinHandle::join);
        let dag = dag.recv().unwrap_or_default();
        let test = |compiled: opencl::Result<_>| {
            let slot = self.slot.lock();
            let dag = dag.upgrade().context("its DAG is gone")?;
            PeriodKernel::tested(compiled?, &dag, &slot)
        };
        let error = match test(compiled) {
            Ok(kernel) => {
                debug!("{} compiled period {period} in {seconds:.1} s, and it passed the self-test", info.id());
                return Ok(kernel);
            }
            Err(error) => error,
        };
        let plain = KernelConfig::new(info, self.config.kernels, &Choices::default().with(&KERNEL, "plain"))?;
        if !may_fall_back || dag.strong_count() == 0 || plain.choices() == self.config.choices() {
            return Err(error);
        }
        warn!("{}: {error:#}; period {period} falls back to the plain kernel", info.id());
        test(compile(&plain))
    }
}
