//! What every launch must pass. A missed factor would be recorded as "no factor" for good, so these checks look for
//! work that was left out as much as for wrong answers.

use super::{Plan, kernels::Report};
use crate::{
    compute::FailedCheck,
    mersenne::{
        factor::{level::Batch, modular},
        primes,
    },
};
use anyhow::{Result, ensure};

/// Chance moves the count of survivors by less than its square root.
const DEVIATIONS: f64 = 7.0;
/// By Buchstab's function, the true density lies within 0.6% of the plan's.
const DENSITY_TOLERANCE: f64 = 0.01;

/// A candidate whose residue the CPU has computed. The kernel is told only the residue, so it can report the canary
/// only by sieving, compacting and exponentiating it correctly.
pub struct Canary {
    place: (u32, u32),
    pub residue: u32,
}

impl Canary {
    /// Takes the next prime from a random place on, since a prime survives any sieve. A tiny batch may hold none.
    pub fn choose(plan: &Plan, batch: &Batch) -> Option<Self> {
        let start = fastrand::u32(..batch.size());
        let mut places = (start..batch.size()).chain(0..start).map(|at| (at / batch.k_count, at % batch.k_count));
        let place = places.find(|&place| primes::is_prime(plan.candidate(batch, place)))?;
        Some(Self { place, residue: plan.arithmetic.residue(plan.level.exponent, plan.candidate(batch, place)) })
    }
}

/// Returns the divisors that the launch found, each confirmed on the CPU.
pub fn check(plan: &Plan, batch: &Batch, canary: Option<&Canary>, report: &Report) -> Result<Vec<u128>> {
    let Report { finds, sieved, survivors, tested } = report;
    let size = batch.size();
    ensure!(*sieved == size, FailedCheck(format!("it sieved {sieved} of a launch's {size} candidates")));
    ensure!(tested == survivors, FailedCheck(format!("it tested {tested} of the {survivors} that its sieve left")));
    let expected = f64::from(size) * plan.density;
    ensure!(
        (f64::from(*tested) - expected).abs() <= DEVIATIONS * expected.sqrt() + DENSITY_TOLERANCE * expected,
        FailedCheck(format!("it tested {tested} candidates where the sieve should leave about {expected:.0}"))
    );
    let mut divisors = Vec::new();
    for &place @ (class, k_index) in finds {
        ensure!(
            class < batch.classes && k_index < batch.k_count,
            FailedCheck("it reported a find outside its launch".into())
        );
        let candidate = plan.candidate(batch, place);
        let residue = plan.arithmetic.residue(plan.level.exponent, candidate);
        ensure!(
            residue == 1 || canary.is_some_and(|canary| canary.residue == residue),
            FailedCheck(format!("it reported {candidate}, which does not divide M{}", plan.level.exponent))
        );
        divisors.extend(modular::divides_mersenne(candidate, plan.level.exponent).then_some(candidate));
    }
    ensure!(
        canary.is_none_or(|canary| finds.contains(&canary.place)),
        FailedCheck("it missed a candidate that it was set to find".into())
    );
    Ok(divisors)
}
