//! Lets the tuner time other variants of the algorithm that a device is mining.

use super::build_queue::Built;
use crate::{
    compute::{self, Autotuner},
    mining::{
        pow::DatasetKey,
        search::{AlgorithmImpl, MiningProblem, Searcher},
    },
    rig::{DeviceContext, params::Choices},
};
use anyhow::Result;

pub struct Tuning {
    tuner: Autotuner,
    problem: MiningProblem,
    pub is_due: bool,
}

impl Tuning {
    /// The searcher must be ready for the dataset.
    pub fn new(imp: &'static AlgorithmImpl, dataset: DatasetKey, searcher: &dyn Searcher) -> Self {
        Self { tuner: Autotuner::default(), problem: MiningProblem::of(imp, dataset, searcher), is_due: false }
    }

    pub fn has_size_of(&self, dataset: DatasetKey) -> bool {
        self.problem.dataset.has_size_of(dataset)
    }

    /// Returns whether the tuner needs the device, which is mining this dataset.
    pub fn poll(&mut self, ctx: &DeviceContext, dataset: DatasetKey, in_use: &Choices) -> bool {
        // The trials use the table that the device holds, whatever its height.
        if !self.problem.dataset.has_dag_of(dataset) {
            self.problem.dataset = dataset;
        }
        self.is_due = self.tuner.is_due(ctx, &self.problem, in_use);
        self.is_due
    }

    /// Gives the searcher's memory and DAG to the trials, and returns a searcher for the variant to go on with.
    pub fn run(
        &mut self,
        ctx: &DeviceContext,
        imp: &'static AlgorithmImpl,
        searcher: Box<dyn Searcher>,
    ) -> Result<Built> {
        self.is_due = false;
        self.problem.take_over(&*searcher);
        ctx.release(searcher);
        self.tuner.run(ctx, &mut self.problem);
        let choices = compute::resolve(imp, None, ctx.device(), &ctx.settings());
        let tested = |choices: &Choices| self.problem.searcher(ctx, choices);
        let mut searcher = compute::build_checked(imp, ctx.device(), &choices, tested)?;
        searcher.enable_prefetch(true);
        Ok(Built { searcher, choices })
    }
}
