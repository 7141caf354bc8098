//! Keeps one pool connected for as long as its task lives.

use super::{
    getwork::Getwork,
    link::{Failure, Link, Pool},
    poller,
    solo::Solo,
    stratum,
};
use crate::{config::Protocol, status::PoolState};
use std::{convert::Infallible, sync::Arc, time::Duration};
use tracing::{debug, warn};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// A connection that lasts this long was good, even if it earned nothing.
const LASTING: Duration = Duration::from_secs(10);
/// While a pool keeps failing in the same way, one try in this many is logged.
const LOGGED_REPEATS: u32 = 20;

pub async fn keep_connected(pool: Arc<Pool>, cool_down: Duration) {
    let (mut delay, mut last_reason, mut repeats) = (FIRST_DELAY, String::new(), 0);
    let mut dialler = stratum::Dialler::default();
    loop {
        pool.stats.set_state(PoolState::Connecting);
        let (mut link, before) = (Link::new(pool.clone()), pool.stats.snapshot().shares);
        let Err(failure) = serve(&mut link, &mut dialler).await;
        let has_lasted = pool.offer.lock().healthy_since.is_some_and(|since| since.elapsed() > LASTING);
        drop(link);
        let after = pool.stats.snapshot().shares;
        let has_earned = after.accepted > before.accepted;
        if has_earned || has_lasted {
            (delay, repeats) = (FIRST_DELAY, 0);
        }

        // Jitter keeps a farm's rigs from all coming back at once.
        let (reason, wait) = match failure {
            Failure::Broken(reason) => (pool.clean(&reason), delay.mul_f64(1.0 - fastrand::f64() / 4.0)),
            Failure::Refused(reason) => (pool.clean(&reason), cool_down),
        };
        repeats = if reason == last_reason { repeats } else { 0 };
        let message = format!("{} is down: {reason}; trying again in {:.1} s", pool.stats.url, wait.as_secs_f64());
        if repeats % LOGGED_REPEATS == 0 {
            warn!("{message}")
        } else {
            debug!("{message}")
        }
        pool.stats.count_failure(reason.clone());
        pool.stats.set_state(PoolState::Down);
        pool.update(|offer| {
            offer.has_failed = true;
            offer.fruitless = if has_earned { 0 } else { offer.fruitless + u32::from(after.total() > before.total()) };
        });
        (delay, last_reason, repeats) = (LONGEST_DELAY.min(2 * delay), reason, repeats + 1);
        tokio::time::sleep(wait).await;
    }
}

async fn serve(link: &mut Link, dialler: &mut stratum::Dialler) -> Result<Infallible, Failure> {
    let pool = link.pool.clone();
    match &pool.config.protocol {
        Protocol::Stratum => dialler.serve(link).await,
        Protocol::Getwork => poller::serve(Getwork::new(&pool)?, link).await,
        Protocol::Solo { payout_address } => poller::serve(Solo::connect(&pool, payout_address).await?, link).await,
    }
}
