//! Keeps one pool connected for as long as its task lives.

use super::{
    Connector, Failure, Link, Nodes, Pool, PoolConfig,
    failure::advice_on_url,
    getwork::GetworkConnector,
    log_limiter::{LogLimiter, WARNINGS_PER_MINUTE},
    settings::Protocol,
    stratum::StratumConnector,
    stratum2::Stratum2Connector,
};
use crate::{
    mining::shares::PoolState,
    util::{
        backoff::Backoff,
        secret::{self, REASON_CHARS},
    },
};
use futures_util::FutureExt;
use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::{debug, warn};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(15);
/// A connection that lasts this long resets the backoff, even if no share was accepted.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// While a pool keeps failing in the same way, one try in this many is logged.
const LOGGED_REPEATS: u32 = 20;

pub fn connector(config: &PoolConfig, nodes: &mut Nodes) -> Box<dyn Connector> {
    match &config.protocol {
        Protocol::Stratum => Box::new(StratumConnector::default()),
        Protocol::Stratum2(settings) => Box::new(Stratum2Connector { settings: *settings, avoids_extended: false }),
        Protocol::Getwork => Box::new(GetworkConnector),
        Protocol::Solo(payout) => Box::new(nodes.connector(config, payout)),
    }
}

/// Why a connection ended, without any secret in the text.
pub fn explain(failure: &Failure, pool: &Pool) -> String {
    let reason = secret::scrub(&failure.to_string(), REASON_CHARS);
    match failure {
        Failure::Unintelligible(_) if pool.stats.snapshot().jobs == 0 => {
            format!("{reason}; {}", advice_on_url(&pool.config))
        }
        _ => reason,
    }
}

pub async fn keep_connected(
    pool: Arc<Pool>,
    mut connector: Box<dyn Connector>,
    mut cool_down: watch::Receiver<Duration>,
) {
    let mut backoff = Backoff::new(FIRST_DELAY, MAX_DELAY);
    let (mut last_reason, mut repeats) = (String::new(), 0);
    // Failures have their own limit, so that the pool's other messages cannot crowd them out.
    let mut limiter = LogLimiter::per_minute(WARNINGS_PER_MINUTE);
    loop {
        pool.stats.set_state(PoolState::Connecting);
        let (mut link, before) = (Link::new(pool.clone()), pool.stats.snapshot().shares);
        let failure = match AssertUnwindSafe(connector.serve(&mut link)).catch_unwind().await {
            Ok(Err(failure)) => failure,
            Err(_) => Failure::Broken("an internal error ended the connection".into()),
        };
        let was_stable = pool.work.lock().healthy_since.is_some_and(|since| since.elapsed() > STABLE_AFTER);
        drop(link);
        let after = pool.stats.snapshot();
        let has_accepted = after.shares.accepted > before.accepted;
        let has_wasted_shares = match pool.stats.confirms_in_batches {
            // It has probably credited the shares of its last batch.
            true => after.shares.rejected > before.rejected,
            false => after.shares.total() > before.total(),
        };
        if has_accepted || was_stable {
            backoff.reset();
            repeats = 0;
        }

        let reason = explain(&failure, &pool);
        let is_refused = matches!(failure, Failure::Refused(_));
        // Jitter keeps a farm's rigs from all coming back at once.
        let delay = backoff.next_wait().mul_f64(1.0 - fastrand::f64() / 4.0);
        let wait = if is_refused { *cool_down.borrow() } else { delay };
        repeats = if reason == last_reason { repeats } else { 0 };
        let message = format!("{} is down: {reason}; trying again in {:.1} s", pool.stats.label, wait.as_secs_f64());
        if repeats % LOGGED_REPEATS == 0 && limiter.allow(&pool.stats.label, "failures") {
            pool.work.lock().down_since.get_or_insert_with(std::time::Instant::now);
            warn!("{message}")
        } else {
            debug!("{message}")
        }
        pool.stats.count_failure(reason.clone());
        pool.stats.set_state(PoolState::Down);
        pool.update(|work| {
            work.has_failed = true;
            work.wasted_connections =
                if has_accepted { 0 } else { work.wasted_connections + u32::from(has_wasted_shares) };
        });
        (last_reason, repeats) = (reason, repeats + 1);
        if is_refused { wait_cool_down(&mut cool_down).await } else { sleep(wait).await }
    }
}

/// A reload may change the cool-down while it runs.
async fn wait_cool_down(cool_down: &mut watch::Receiver<Duration>) {
    let began = Instant::now();
    loop {
        let until = began + *cool_down.borrow_and_update();
        tokio::select! {
            () = sleep_until(until) => return,
            Ok(()) = cool_down.changed() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{mining::pool::fuzz::pool, testing::SCRYPT};
    use futures_util::future::BoxFuture;
    use std::convert::Infallible;

    struct Buggy;

    impl Connector for Buggy {
        fn serve<'a>(&'a mut self, _: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
            Box::pin(async { panic!("a bug") })
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_is_a_failure_like_any_other() {
        let pool = pool(SCRYPT, "");
        tokio::spawn(keep_connected(pool.clone(), Box::new(Buggy), watch::channel(Duration::ZERO).1));
        sleep(Duration::from_secs(1)).await;
        let snapshot = pool.stats.snapshot();
        assert!(snapshot.failures > 1 && pool.work.lock().has_failed);
        assert_eq!(snapshot.last_error.unwrap(), "an internal error ended the connection");
    }
}
