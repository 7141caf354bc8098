//! Decides when a mining device is checked, and what its results mean. It does no I/O.
//!
//! Three signs are watched: known-answer batches, finds that the CPU refutes, and the number of finds.
//! Only the last shows a device that loses finds in large launches alone.

use crate::{
    compute::{Expiry, FailedCheck, FailureCounter, FindRateCheck},
    mining::{pow::Target, search::AlgorithmImpl, work::Lease},
    status::Rate,
};
use anyhow::{Result, anyhow};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const CHECK_EVERY: Duration = Duration::from_secs(5);
const CHECK_EVERY_WHILE_SUSPECT: Duration = Duration::from_secs(1);
/// Known-answer batches take at most one hash in this many.
const HASHES_PER_CHECKED_HASH: u64 = 400;
const MIN_CHECK: u64 = 64;
/// Devices scan for at least this many finds a second, however hard the pool's target.
const FINDS_PER_SECOND: f64 = 20.0;
/// Where verifying a find is slow they scan for fewer, so that it takes only this much of each second.
const CHECKING_PER_SECOND: Duration = Duration::from_millis(28);
/// Rehashing a find costs as much as several hashes on the CPU device, so finds are no denser than this.
const MIN_HASHES_PER_FIND: f64 = 8192.0;
/// Over this many expected finds, a loss of a tenth stands out.
const FIND_RATE_WINDOW: f64 = 4000.0;
const FIND_RATE_SIGMAS: f64 = 6.0;
const UNCHECKED_LEASES: usize = 4096;

pub struct Failure {
    pub cause: anyhow::Error,
    /// What the device scanned since its last good check.
    pub unverified: Vec<Lease>,
    /// An error if the device has failed too often.
    pub limit: Result<(), FailedCheck>,
}

pub struct DeviceChecker {
    last_check: Instant,
    hashes_since_check: u64,
    errors_at_check: u64,
    unchecked: VecDeque<Lease>,
    find_rate: FindRateCheck,
    failed_checks: FailureCounter,
    /// Counted apart from `failed_checks`, which the next good batch would clear.
    find_rate_failures: FailureCounter,
}

/// The pool's target, or an easier one that gives enough finds to count.
pub fn scan_target(imp: &AlgorithmImpl, pool_target: Target, Rate(hashes_per_second): Rate) -> Target {
    let finds_per_second = FINDS_PER_SECOND.min(imp.checks_in(CHECKING_PER_SECOND));
    match hashes_per_second {
        0.0 => pool_target,
        _ => pool_target.max(Target::one_in((hashes_per_second / finds_per_second).max(MIN_HASHES_PER_FIND) as u64)),
    }
}

impl DeviceChecker {
    pub fn new(hardware_errors: u64, now: Instant) -> Self {
        Self {
            last_check: now,
            hashes_since_check: 0,
            errors_at_check: hardware_errors,
            unchecked: VecDeque::new(),
            find_rate: FindRateCheck::new(FIND_RATE_SIGMAS, FIND_RATE_WINDOW),
            failed_checks: FailureCounter::new(Expiry::AtNextPass),
            find_rate_failures: FailureCounter::new(Expiry::AtNextPass),
        }
    }

    /// The size of a known-answer batch, if one is due.
    pub fn take_due_check(&mut self, hardware_errors: u64, now: Instant) -> Option<u32> {
        let is_suspect =
            self.failed_checks.has_any() || self.find_rate_failures.has_any() || hardware_errors > self.errors_at_check;
        let size = self.hashes_since_check / HASHES_PER_CHECKED_HASH;
        let is_due = match is_suspect {
            true => now - self.last_check >= CHECK_EVERY_WHILE_SUSPECT,
            false => now - self.last_check >= CHECK_EVERY && size >= MIN_CHECK,
        };
        is_due.then(|| {
            (self.last_check, self.hashes_since_check) = (now, 0);
            size.clamp(MIN_CHECK, u32::MAX.into()) as u32
        })
    }

    /// A check is good if the batch was right and no find was refuted since the check before.
    pub fn checked(&mut self, batch: Result<()>, hardware_errors: u64) -> Result<(), Failure> {
        let refuted = hardware_errors - std::mem::replace(&mut self.errors_at_check, hardware_errors);
        let cause = match batch {
            Err(cause) => cause,
            Ok(()) if refuted > 0 => anyhow!("the CPU refuted {refuted} of its finds"),
            Ok(()) => {
                self.unchecked.clear();
                self.failed_checks.passed();
                return Ok(());
            }
        };
        Err(Failure { cause, limit: self.failed_checks.failed(), unverified: self.take_unchecked() })
    }

    pub fn scanned(&mut self, lease: Lease, target: Target, finds: usize) -> Result<(), Failure> {
        self.hashes_since_check += u64::from(lease.count);
        let verdict = self.find_rate.add(f64::from(lease.count) / target.expected_hashes(), finds as f64);
        self.unchecked.truncate(UNCHECKED_LEASES - 1);
        self.unchecked.push_front(lease);

        match verdict {
            Ok(false) => {}
            Ok(true) => self.find_rate_failures.passed(),
            Err(cause) => {
                let limit = self.find_rate_failures.failed();
                return Err(Failure { cause: cause.into(), limit, unverified: self.take_unchecked() });
            }
        }
        Ok(())
    }

    pub fn forget_errors(&mut self, hardware_errors: u64) {
        self.errors_at_check = hardware_errors;
    }

    pub fn take_unchecked(&mut self) -> Vec<Lease> {
        self.unchecked.drain(..).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::{algorithm::implementation, work::NonceAllocator},
        testing::{KAWPOW, SCRYPT, job},
    };
    use std::sync::Arc;

    fn lease(count: u32) -> Lease {
        let allocator = NonceAllocator::default();
        allocator.set_job(Some(Arc::new(job(SCRYPT, 1, Target::one_in(9), Arc::default()))));
        allocator.lease(SCRYPT, count).unwrap()
    }

    /// Launches of a device that keeps this share of its finds, until it is quarantined.
    fn launches_to_quarantine(kept: f64) -> Option<usize> {
        let (mut checker, mut random, lease) =
            (DeviceChecker::new(0, Instant::now()), fastrand::Rng::with_seed(1), lease(64));
        (0..200_000).position(|_| {
            let finds = (0..64).filter(|_| random.f64() < kept / 64.0).count();
            let failure = checker.scanned(lease.clone(), Target::one_in(64), finds).err();
            assert!(checker.checked(Ok(()), 0).is_ok());
            failure.is_some_and(|failure| failure.limit.is_err())
        })
    }

    #[test]
    fn losing_a_quarter_of_the_finds_ends_in_quarantine_though_every_batch_is_right() {
        assert!(launches_to_quarantine(0.0).unwrap() < 120);
        assert!(launches_to_quarantine(0.75).unwrap() < 2500);
        assert_eq!(launches_to_quarantine(1.0), None);
    }

    #[test]
    fn checks_stay_under_half_a_percent_on_any_device() {
        for rate in [100, 5_000, 1_000_000, 4_000_000_000] {
            let start = Instant::now();
            let (mut checker, mut checked) = (DeviceChecker::new(0, start), 0.0);
            for second in 0..600 {
                assert!(checker.scanned(lease(rate), Target::one_in(u64::MAX), 0).is_ok());
                checked += checker.take_due_check(0, start + Duration::from_secs(second)).map_or(0.0, f64::from);
            }
            assert!(checked > 0.0 && checked < 0.005 * 600.0 * f64::from(rate));
        }
    }

    #[test]
    fn a_slow_check_gets_fewer_finds_so_that_it_takes_under_3_percent_of_a_core() {
        for rate in [2e7, 2e8] {
            let finds_per_second = [SCRYPT, KAWPOW].map(|algorithm| {
                (rate / scan_target(implementation(algorithm), Target::one_in(1 << 32), Rate(rate)).expected_hashes())
                    .round()
            });
            assert_eq!(finds_per_second, [20.0, 4.0]);
        }
    }

    #[test]
    fn a_failure_returns_the_unchecked_work_and_brings_checks_forward() {
        let start = Instant::now();
        let mut checker = DeviceChecker::new(0, start);
        let mut check = |errors| {
            assert!(checker.scanned(lease(10), Target::one_in(u64::MAX), 0).is_ok());
            checker.checked(Ok(()), errors).err().map(|failure| (failure.unverified.len(), failure.limit.is_err()))
        };
        let (once, third) = (Some((1, false)), Some((1, true)));
        assert_eq!([0, 1, 2, 2, 3, 4, 5].map(&mut check), [None, once, once, None, once, once, third]);
        assert_eq!(checker.take_due_check(5, start + CHECK_EVERY_WHILE_SUSPECT), Some(64));
    }
}
