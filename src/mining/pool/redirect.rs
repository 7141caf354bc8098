//! A pool's request to reconnect, which is followed only within its host.

use super::{Failure, Link, Pool};
use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

const REDIRECTS_IN_A_ROW: u32 = 3;
const MAX_WAIT: Duration = Duration::from_secs(10);
/// A connection that lasts this long was not part of a redirect loop.
const STABLE_AFTER: Duration = Duration::from_secs(60);

pub struct Redirect {
    host: Option<String>,
    port: Option<u16>,
    wait: Duration,
}

impl Redirect {
    /// An empty host or port 0 means the present one.
    pub fn new(host: &str, port: u16, wait: Duration) -> Self {
        Self { host: (!host.is_empty()).then(|| host.into()), port: (port != 0).then_some(port), wait }
    }

    /// Whether it keeps the pool's host. Warns if it does not.
    pub fn stays_at(&self, pool: &Pool) -> bool {
        let own_host = pool.config.host();
        let other = self.host.as_ref().filter(|host| !host.trim_matches(['[', ']']).eq_ignore_ascii_case(own_host));
        other.inspect(|host| pool.warn(&format!("refusing a redirect to another host, {host}"))).is_none()
    }
}

pub trait Redirectable: Send {
    /// Runs one connection until it fails or is redirected.
    fn connect(&mut self, link: &mut Link, port: u16) -> impl Future<Output = Result<Redirect, Failure>> + Send;
}

/// Connects, and connects again at each redirect. A redirect voids the link's jobs.
pub async fn follow(connector: &mut impl Redirectable, link: &mut Link) -> Result<Infallible, Failure> {
    let (mut port, mut redirects) = (link.pool.config.url.port().unwrap_or_default(), 0);
    loop {
        let began = Instant::now();
        let redirect = connector.connect(link, port).await?;
        redirects = if began.elapsed() > STABLE_AFTER { 1 } else { redirects + 1 };
        if redirects > REDIRECTS_IN_A_ROW {
            return Err(Failure::Refused(format!("it redirected us {redirects} times in a row")));
        }
        port = redirect.port.unwrap_or(port);
        link.pool.info(&format!(": reconnecting to port {port}, as it asks"));
        *link = Link::new(link.pool.clone());
        tokio::time::sleep(redirect.wait.min(MAX_WAIT)).await;
    }
}
