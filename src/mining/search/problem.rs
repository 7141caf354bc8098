//! One algorithm at one height, as the tuner times it.

use super::{
    AlgorithmImpl, BuiltDataset, Preparation, Searcher,
    bench::{self, BenchPlan},
    gpu::{GpuSearcher, KernelConfig},
    selftest,
};
use crate::{
    compute::{Problem, Workload},
    mining::pow::DatasetKey,
    opencl::{Context, DeviceInfo, Source},
    rig::{DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::{Context as _, Result};
use std::time::Duration;

pub struct MiningProblem {
    imp: &'static AlgorithmImpl,
    /// Every variant is timed in the same period, because each period has a rate of its own.
    pub dataset: DatasetKey,
    /// Where the miner's DAG is, and in how many buffers.
    context: Option<Context>,
    dag_buffers: Option<usize>,
    /// The DAG passes from the miner to each trial and back, so that it is built only once.
    built: Option<BuiltDataset>,
}

impl MiningProblem {
    pub fn new(imp: &'static AlgorithmImpl, dataset: DatasetKey) -> Self {
        Self { imp, dataset, context: None, dag_buffers: None, built: None }
    }

    /// The problem that this searcher is ready for.
    pub fn of(imp: &'static AlgorithmImpl, dataset: DatasetKey, searcher: &dyn Searcher) -> Self {
        let (context, dag_buffers) = searcher.built_dataset().map(|built| (built.context, built.buffers)).unzip();
        Self { context, dag_buffers, ..Self::new(imp, dataset) }
    }

    /// Keeps the DAG of a searcher that is about to be dropped.
    pub fn take_over(&mut self, searcher: &dyn Searcher) {
        self.built = searcher.built_dataset();
    }

    /// A searcher that is ready for the dataset, and has passed its self-test there.
    pub fn searcher(&mut self, ctx: &DeviceContext, choices: &Choices) -> Result<Box<dyn Searcher>> {
        let info = ctx.device().opencl().context("only an OpenCL device has variants")?;
        let config = KernelConfig::new(info, self.imp.kernels, choices)?;
        self.imp.request_light_cache(self.dataset);
        let mut searcher = Box::new(ctx.build(|| GpuSearcher::in_context(&config, || ctx.opencl_context(info)))?);
        self.built.take().into_iter().for_each(|built| searcher.adopt(built));
        let tested = Preparation::complete(ctx, searcher.as_mut(), self.dataset).and_then(|()| {
            ctx.timed(ctx.settings().build_timeout(), || selftest::quick_in(searcher.as_mut(), self.imp, self.dataset))
        });
        if let Err(cause) = tested {
            self.take_over(searcher.as_ref());
            ctx.release(searcher);
            return Err(cause);
        }
        Ok(searcher)
    }
}

impl Problem for MiningProblem {
    fn workload(&self) -> &'static dyn Workload {
        self.imp
    }

    fn context(&self) -> Option<Context> {
        self.context.clone()
    }

    fn sources(&self, info: &DeviceInfo, choices: &Choices) -> Result<Vec<Source>> {
        let config = KernelConfig::new(info, self.imp.kernels, choices)?;
        let for_dataset = config.kernels.dataset_source(info, &config, self.dataset, self.dag_buffers)?;
        Ok([config.kernels.source(info, config.common_source(info), &config)].into_iter().chain(for_dataset).collect())
    }

    fn rate(&mut self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        let mut searcher = self.searcher(ctx, choices)?;
        let plan = BenchPlan { first: self.dataset, periods: 1, span };
        let measured = bench::measure_periods(ctx, searcher.as_mut(), self.imp, plan);
        self.take_over(searcher.as_ref());
        ctx.release(searcher);
        Ok(measured?.0.timing.hashes_per_second)
    }
}
