//! Runs a session of either Stratum version over a socket. The session itself does no I/O and reads no clock.

use super::{Failure, Link, Redirect};
use crate::mining::work::Share;
use futures_util::{Stream, StreamExt};
use std::time::{Duration, Instant};
use tokio::io::{AsyncWrite, AsyncWriteExt};

const TICK: Duration = Duration::from_millis(250);
/// The next job may be late by this much before other pools are mined.
const LATE_JOB: Duration = Duration::from_secs(2);
const JOB_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_UNSENT_BYTES: usize = 1 << 20;

pub trait StratumSession {
    type Incoming;
    type Outgoing;

    fn link(&mut self) -> &mut Link;

    fn takes_shares(&self, now: Instant) -> bool;

    fn submit(&mut self, share: Share, now: Instant);

    fn receive(&mut self, received: Self::Incoming, now: Instant) -> Result<(), Failure>;

    fn tick(&mut self, now: Instant) -> Result<(), Failure>;

    /// The messages to send since the last call, and any redirect that it was asked for.
    fn take_output(&mut self) -> (Self::Outgoing, Option<Redirect>);
}

/// Runs until the connection fails or is redirected. `incoming` must lose nothing when a read is cancelled.
pub async fn run<C: StratumSession>(
    session: &mut C,
    mut incoming: impl Stream<Item = Result<C::Incoming, Failure>> + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    mut encode: impl FnMut(C::Outgoing) -> Result<Vec<u8>, Failure>,
) -> Result<Redirect, Failure> {
    let (mut unsent, mut needs_flush) = (Vec::new(), false);
    let mut ticks = tokio::time::interval(TICK);
    loop {
        let (outgoing, redirect) = session.take_output();
        if let Some(redirect) = redirect.filter(|redirect| redirect.stays_at(&session.link().pool)) {
            return Ok(redirect);
        }
        unsent.extend(encode(outgoing)?);
        if unsent.len() > MAX_UNSENT_BYTES {
            return Err(Failure::Broken("it has stopped reading".into()));
        }
        let takes_shares = session.takes_shares(Instant::now());
        let send =
            async { if unsent.is_empty() { writer.flush().await.map(|()| 0) } else { writer.write(&unsent).await } };
        tokio::select! {
            written = send, if needs_flush || !unsent.is_empty() => needs_flush = unsent.drain(..written?).len() > 0,
            received = incoming.next() => match received {
                Some(received) => session.receive(received?, Instant::now())?,
                None => return Err(Failure::Broken("it closed the connection".into())),
            },
            Some(share) = session.link().shares.recv(), if takes_shares => session.submit(share, Instant::now()),
            _ = ticks.tick() => session.tick(Instant::now())?,
        }
        // One read can bring thousands of messages, and taking those from the buffer never yields by itself.
        tokio::task::yield_now().await;
    }
}

/// While there is no work because `missing` has not come, this first suspends the pool and later fails.
pub fn limit_wait_for_work(link: &mut Link, waited: Duration, missing: &str) -> Result<(), Failure> {
    if waited >= LATE_JOB && link.pool.work.lock().job.is_some() {
        link.suspend(format!("it has sent no {missing}"));
    }
    let timeout = JOB_TIMEOUT.min(link.pool.config.idle_timeout);
    match waited < timeout {
        true => Ok(()),
        false => Err(Failure::Broken(format!("it sent no {missing} within {} s", timeout.as_secs()))),
    }
}

/// Suspends a pool whose job has run out of nonces, and gives up on one that has been silent for too long.
pub fn limit_idling(link: &mut Link, last_received: Instant, now: Instant) -> Result<(), Failure> {
    let used_up = link.pool.work.lock().job.as_ref().and_then(|job| job.used_up.get().copied());
    if used_up.is_some_and(|since| now - since >= LATE_JOB) {
        link.suspend("every nonce of its job is used up".into());
    }
    let config = &link.pool.config;
    match now - last_received < config.idle_timeout {
        true => Ok(()),
        false => Err(Failure::Broken(format!("it has been silent for {} s", config.idle_timeout.as_secs()))),
    }
}
