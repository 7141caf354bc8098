//! Logs in at a pool and waits for one job, to know that it would work. Nothing is hashed or submitted.

use super::{Failure, Link, Nodes, Pool, PoolConfig, connection};
use crate::{mining::shares::PoolSnapshot, status::TaskStatus};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{sync::Notify, time::timeout};

/// Longer than every limit that a connection has for itself, whose errors say more.
const TIMEOUT: Duration = Duration::from_secs(45);
/// A pool that hangs up this soon may only lack an extension, which the second try leaves out.
const EARLY_DISCONNECT: Duration = Duration::from_secs(5);

/// Returns the pool as it was with its first job, or why none came.
pub async fn probe(config: PoolConfig) -> Result<PoolSnapshot, String> {
    let changed = Arc::new(Notify::new());
    let pool = Pool::new(config, TaskStatus::new("check".into(), "mine"), changed.clone());
    let mut nodes = Nodes::default();
    let mut connector = connection::connector(&pool.config, &mut nodes);
    let failing = async {
        let began = Instant::now();
        let Err(mut failure) = connector.serve(&mut Link::new(pool.clone())).await;
        if !matches!(failure, Failure::Refused(_)) && (began.elapsed() < EARLY_DISCONNECT || connector.has_fallback()) {
            let Err(again) = connector.serve(&mut Link::new(pool.clone())).await;
            failure = again;
        }
        connection::explain(&failure, &pool)
    };
    let working = async {
        while pool.stats.snapshot().jobs == 0 {
            changed.notified().await;
        }
    };
    let failure = tokio::select! {
        reason = failing => reason,
        arrival = timeout(TIMEOUT, working) => match arrival {
            Ok(()) => return Ok(pool.stats.snapshot()),
            Err(_) => format!("it gave no job to mine within {} s", TIMEOUT.as_secs()),
        },
    };
    // The pool may have sent a job that was of no use.
    let earlier = pool.stats.snapshot().last_error.filter(|earlier| !failure.contains(earlier));
    Err(Vec::from_iter(earlier.into_iter().chain([failure])).join("; "))
}
