//! How far the tuning of one key has come. It outlives a worker, and only one card at a time holds it.

use crate::{
    compute::{Problem, Variant, trials::Timed, tuning_store::Key, variants::distinct},
    opencl::DeviceInfo,
    rig::params::Choices,
    status::{DeviceState, DeviceStatus},
};
use parking_lot::Mutex;
use std::{mem, sync::Arc, time::Duration};

/// The card's time by which the candidates, and then the refinements, must have been timed. That leaves some of the
/// 30 s for the worker to build its kernels again after each round.
const DEADLINES: [Duration; 2] = [Duration::from_secs(16), Duration::from_secs(25)];
/// A trial that took longer has built something that the next one finds ready, such as a DAG.
const MAX_EXPECTED_TRIAL: Duration = Duration::from_secs(3);

static ALL: Mutex<Vec<(Key, Place)>> = Mutex::new(Vec::new());

enum Place {
    Free(Box<Progress>),
    HeldBy(Arc<DeviceStatus>),
}

#[derive(Default)]
pub struct Progress {
    /// The local memory that the card has been found to grant, as a choice.
    pub granted: Option<Choices>,
    pub best: Option<Timed>,
    pub tried: Vec<Variant>,
    pub spent: Duration,
    pub last_trial: Duration,
    /// Nothing is then tried again in this process.
    pub has_given_up: bool,
    /// The winner of the candidates, once they have been timed.
    refined: Option<Choices>,
    is_over: bool,
}

/// Gives the progress back when it is dropped.
pub struct Claim {
    key: Key,
    holder: Arc<DeviceStatus>,
    pub progress: Progress,
}

impl Claim {
    /// `None` if an equal card is at work on it. If that card is paused, hot or hung, this one starts anew.
    pub fn take(key: &Key, holder: &Arc<DeviceStatus>) -> Option<Self> {
        use DeviceState::{Cooling, Hung, Paused};
        let mut all = ALL.lock();
        let is_busy =
            |place: &Place| matches!(place, Place::HeldBy(card) if !matches!(card.state(), Paused | Cooling | Hung));
        if all.iter().any(|(own, place)| own == key && is_busy(place)) {
            return None;
        }
        let progress = match all.extract_if(.., |(own, _)| own == key).next() {
            Some((_, Place::Free(progress))) => *progress,
            _ => Progress::default(),
        };
        all.push((key.clone(), Place::HeldBy(holder.clone())));
        Some(Self { key: key.clone(), holder: holder.clone(), progress })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let is_own = |place: &Place| matches!(place, Place::HeldBy(card) if Arc::ptr_eq(card, &self.holder));
        if let Some((_, place)) = ALL.lock().iter_mut().find(|(key, place)| *key == self.key && is_own(place)) {
            *place = Place::Free(mem::take(&mut self.progress).into());
        }
    }
}

impl Progress {
    pub fn has_time(&self) -> bool {
        let deadline = DEADLINES[usize::from(self.refined.is_some())];
        self.spent + self.last_trial.min(MAX_EXPECTED_TRIAL) * 3 / 2 <= deadline
    }

    /// The variants to time next, or none once the search is over. The best so far comes first and is timed again,
    /// since the card's clock and the problem may have changed. `start` is the variant that the work began with.
    pub fn next_batch(
        &mut self,
        problem: &dyn Problem,
        info: &DeviceInfo,
        [configured, start]: [&Choices; 2],
    ) -> Vec<Variant> {
        let (workload, granted) = (problem.workload(), self.granted.clone().unwrap_or_default());
        let variant = |choices: &Choices| {
            let variant = problem.variant(info, choices)?;
            problem.sources(info, &variant.choices).map(|_| variant)
        };
        while !self.is_over {
            let candidates = match &self.refined {
                Some(best) => problem.refinements(info, best),
                None => [vec![Choices::default()], workload.candidates(info)].concat(),
            };
            let candidates = candidates.iter().map(|choices| configured.or(choices).or(&granted));
            let candidates = [start.clone()].into_iter().chain(candidates).collect();
            let untried = distinct(workload, candidates, &self.tried, variant);
            if !untried.is_empty() && self.has_time() {
                return self.best.iter().map(|best| best.variant.clone()).chain(untried).collect();
            }
            self.is_over = self.refined.is_some() || self.best.is_none();
            self.refined = self.best.as_ref().map(|best| best.variant.choices.clone());
        }
        Vec::new()
    }
}
