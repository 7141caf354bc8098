//! A pool's request to connect anew, which is followed only within its host.

use super::{
    PoolConfig,
    failure::Failure,
    link::{Link, Pool},
};
use std::time::{Duration, Instant};

const REDIRECTS_IN_A_ROW: u32 = 3;
const MAX_WAIT: Duration = Duration::from_secs(10);
/// A connection that lasts this long was not part of a redirect loop.
const STABLE_AFTER: Duration = Duration::from_secs(60);

pub struct Redirect {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub wait: Duration,
}

impl Redirect {
    /// Complains about one that leaves the host.
    pub fn stays_at(&self, pool: &Pool) -> bool {
        let own_host = pool.config.host();
        let other = self.host.as_ref().filter(|host| !host.trim_matches(['[', ']']).eq_ignore_ascii_case(own_host));
        other.inspect(|host| pool.warn(&format!("refusing a redirect to another host, {host}"))).is_none()
    }
}

/// Where the redirects so far have led.
pub struct Route {
    pub port: u16,
    redirects: u32,
    arrived: Instant,
}

impl Route {
    pub fn new(config: &PoolConfig) -> Self {
        Self { port: config.url.port().unwrap_or_default(), redirects: 0, arrived: Instant::now() }
    }

    /// Ends the link's jobs, and waits as long as the pool asks.
    pub async fn follow(&mut self, redirect: Redirect, link: &mut Link) -> Result<(), Failure> {
        self.redirects = if self.arrived.elapsed() > STABLE_AFTER { 1 } else { self.redirects + 1 };
        if self.redirects > REDIRECTS_IN_A_ROW {
            return Err(Failure::Refused(format!("it redirected us {} times in a row", self.redirects)));
        }
        self.port = redirect.port.unwrap_or(self.port);
        link.pool.info(&format!(": reconnecting to port {}, as it asks", self.port));
        *link = Link::new(link.pool.clone());
        tokio::time::sleep(redirect.wait.min(MAX_WAIT)).await;
        self.arrived = Instant::now();
        Ok(())
    }
}
