//! What every launch must pass. A missed factor would be recorded as "no factor" for good, so these checks look for
//! work that was left out as much as for wrong answers.

use super::Plan;
use super::kernels::Report;
use crate::compute::FailedCheck;
use crate::mersenne::factor::level::Stretch;
use crate::mersenne::factor::modular;
use crate::mersenne::primes;
use anyhow::Result;
use anyhow::ensure;

/// Chance moves the count of survivors by less than its square root.
const DEVIATIONS: f64 = 7.0;
/// By Buchstab's function, the true density lies within 0.6% of the plan's.
const DENSITY_TOLERANCE: f64 = 0.01;

/// A candidate whose residue the CPU has worked out. The kernel is told the residue and not the place, so it can
/// report the witness only by sieving, packing and powering it rightly.
pub struct Witness {
    place: (u32, u32),
    pub residue: u32,
}

impl Witness {
    /// The next prime from a random place on, since a prime survives any sieve. A few rows may hold none.
    pub fn choose(plan: &Plan, stretch: &Stretch) -> Option<Self> {
        let start = fastrand::u32(..stretch.size());
        let mut places = (start..stretch.size()).chain(0..start).map(|at| (at / stretch.rows, at % stretch.rows));
        let place = places.find(|&place| primes::is_prime(plan.candidate(stretch, place)))?;
        Some(Self { place, residue: plan.arithmetic.residue(plan.level.exponent, plan.candidate(stretch, place)) })
    }
}

/// Returns the divisors that the launch found, each confirmed on the CPU.
pub fn check(plan: &Plan, stretch: &Stretch, witness: Option<&Witness>, report: &Report) -> Result<Vec<u128>> {
    let Report { finds, rows, survivors, tested } = report;
    let size = stretch.size();
    ensure!(*rows == size, FailedCheck(format!("it sieved {rows} of a launch's {size} candidates")));
    ensure!(tested == survivors, FailedCheck(format!("it tested {tested} of the {survivors} that its sieve left")));
    let expected = f64::from(size) * plan.density;
    ensure!(
        (f64::from(*tested) - expected).abs() <= DEVIATIONS * expected.sqrt() + DENSITY_TOLERANCE * expected,
        FailedCheck(format!("it tested {tested} candidates where the sieve should leave about {expected:.0}"))
    );
    let mut divisors = Vec::new();
    for &place @ (class, row) in finds {
        ensure!(
            class < stretch.classes && row < stretch.rows,
            FailedCheck("it reported a find outside its launch".into())
        );
        let candidate = plan.candidate(stretch, place);
        let residue = plan.arithmetic.residue(plan.level.exponent, candidate);
        ensure!(
            residue == 1 || witness.is_some_and(|witness| witness.residue == residue),
            FailedCheck(format!("it reported {candidate}, which does not divide M{}", plan.level.exponent))
        );
        divisors.extend(modular::divides_mersenne(candidate, plan.level.exponent).then_some(candidate));
    }
    ensure!(
        witness.is_none_or(|witness| finds.contains(&witness.place)),
        FailedCheck("it missed a candidate that it was set to find".into())
    );
    Ok(divisors)
}
