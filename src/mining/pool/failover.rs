//! Which pool to mine and which to keep connected, as a pure decision.

use std::time::Duration;

/// How long a pool may take over its first job before the next one is tried beside it.
const FIRST_JOB_GRACE: Duration = Duration::from_secs(3);
/// A pool can look healthy until it is sent shares, so each wasted connection doubles the wait to return to it.
const MAX_DOUBLINGS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailoverSettings {
    /// How long a pool that failed must stay healthy before mining returns to it.
    pub return_after: Duration,
    /// How long a pool that refused the login or the shares is left alone.
    pub cool_down: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Health {
    /// `None` while it has no work.
    pub healthy_for: Option<Duration>,
    /// `None` while no connection is wanted.
    pub wanted_for: Option<Duration>,
    pub has_failed: bool,
    /// Connections in a row that were sent shares and accepted none.
    pub wasted_connections: u32,
}

#[derive(Debug, PartialEq)]
pub struct Decision {
    pub mine: Option<usize>,
    /// This many pools, from the first on, should be connected.
    pub connect: usize,
}

pub fn decide(pools: &[Health], mined: Option<usize>, return_after: Duration) -> Decision {
    let required_uptime = |pool: &Health| return_after * (1 << pool.wasted_connections.min(MAX_DOUBLINGS));
    let is_stable =
        |pool: &Health| pool.healthy_for.is_some_and(|span| !pool.has_failed || span >= required_uptime(pool));
    let still_working = mined.filter(|&index| pools[index].healthy_for.is_some());
    let best_stable = pools.iter().position(is_stable);
    let any_working = || pools.iter().position(|pool| pool.healthy_for.is_some());
    let mine = best_stable.or(still_working).or_else(any_working);

    let is_starting = |pool: &Health| !pool.has_failed && pool.wanted_for.is_none_or(|span| span < FIRST_JOB_GRACE);
    let last = best_stable.or_else(|| pools.iter().position(is_starting));
    Decision { mine, connect: last.map_or(pools.len(), |index| index + 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pools_are_tried_in_order_left_at_once_and_returned_to_slowly() {
        let pool = |healthy: Option<u64>, wanted, has_failed| Health {
            healthy_for: healthy.map(Duration::from_secs),
            wanted_for: Some(Duration::from_secs(wanted)),
            has_failed,
            wasted_connections: 0,
        };
        let (idle, connecting, slow, down) =
            (Health::default(), pool(None, 1, false), pool(None, 4, false), pool(None, 9, true));
        let (working, just_back, long_back) =
            (pool(Some(1), 9, false), pool(Some(2), 9, true), pool(Some(30), 99, true));
        for (pools, mined, mine, connect) in [
            ([idle, idle, idle], None, None, 1),
            ([connecting, idle, idle], None, None, 1),
            ([slow, idle, idle], None, None, 2),
            ([down, idle, idle], Some(0), None, 2),
            ([down, down, down], None, None, 3),
            ([down, working, idle], None, Some(1), 2),
            ([working, working, idle], Some(1), Some(0), 1),
            ([just_back, working, idle], Some(1), Some(1), 2),
            ([long_back, working, idle], Some(1), Some(0), 1),
            ([Health { wasted_connections: 1, ..long_back }, working, idle], Some(1), Some(1), 2),
            ([just_back, down, idle], Some(1), Some(0), 3),
            ([just_back, connecting, idle], None, Some(0), 2),
            ([just_back, working, idle], Some(0), Some(1), 2),
            ([just_back, just_back, down], Some(1), Some(1), 3),
        ] {
            assert_eq!(decide(&pools, mined, Duration::from_secs(30)), Decision { mine, connect });
        }
    }
}
