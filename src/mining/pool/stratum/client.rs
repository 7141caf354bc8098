//! Carries a Stratum session over a socket, and follows redirects within the host.

use super::session::{Redirect, Session};
use crate::mining::pool::{
    failure::Failure,
    link::{Dialler, Link},
    transport,
};
use futures_util::{StreamExt, future::BoxFuture};
use std::{
    convert::Infallible,
    time::{Duration, Instant},
};
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

const MAX_LINE_BYTES: usize = 1 << 20;
const TICK: Duration = Duration::from_millis(250);
const REDIRECTS_IN_A_ROW: u32 = 3;
const LONGEST_REDIRECT_WAIT: Duration = Duration::from_secs(10);
/// A connection that lasts this long was not part of a redirect loop.
const LASTING: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct StratumDialler {
    /// Some pools hang up on a method that they do not know.
    avoids_extensions: bool,
}

impl Dialler for StratumDialler {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
        Box::pin(self.follow_redirects(link))
    }
}

impl StratumDialler {
    async fn follow_redirects(&mut self, link: &mut Link) -> Result<Infallible, Failure> {
        let pool = link.pool.clone();
        let (mut port, mut redirects) = (pool.config.url.port().unwrap_or_default(), 0);
        loop {
            let stream = transport::connect(&pool.config, port).await?;
            let started = Instant::now();
            let mut session = Session::new(link, !self.avoids_extensions, started);
            let ending = carry(stream, &mut session).await.map_err(|failure| match failure {
                Failure::Broken(problem) if !session.has_heard_stratum => Failure::Unintelligible(problem),
                failure => failure,
            });
            if matches!(ending, Err(Failure::Broken(_) | Failure::Unintelligible(_))) {
                // Only for the next try: a pool that was restarting hangs up just the same.
                self.avoids_extensions = !self.avoids_extensions && !session.has_work();
            }
            let redirect = ending?;
            drop(session);

            redirects = if started.elapsed() > LASTING { 1 } else { redirects + 1 };
            if redirects > REDIRECTS_IN_A_ROW {
                return Err(Failure::Refused(format!("it redirected us {redirects} times in a row")));
            }
            port = redirect.port.unwrap_or(port);
            pool.remark(&format!(": reconnecting to port {port}, as it asks"));
            *link = Link::new(pool.clone());
            tokio::time::sleep(redirect.wait.min(LONGEST_REDIRECT_WAIT)).await;
        }
    }
}

async fn carry(stream: transport::Stream, session: &mut Session<'_>) -> Result<Redirect, Failure> {
    let broken = |error: std::io::Error| Failure::Broken(error.to_string());
    let (reader, mut writer) = tokio::io::split(stream);
    let mut lines =
        FramedRead::new(reader, AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), MAX_LINE_BYTES));
    let (mut ticks, mut needs_flush) = (tokio::time::interval(TICK), false);
    loop {
        let (takes_shares, unsent) = (session.takes_shares(), &session.unsent);
        let send =
            async { if unsent.is_empty() { writer.flush().await.map(|()| 0) } else { writer.write(unsent).await } };
        tokio::select! {
            written = send, if needs_flush || !unsent.is_empty() => {
                needs_flush = session.unsent.drain(..written.map_err(broken)?).len() > 0;
            }
            line = lines.next() => match line {
                Some(Ok(line)) => session.receive(&line, Instant::now())?,
                Some(Err(AnyDelimiterCodecError::Io(error))) => return Err(broken(error)),
                Some(Err(_)) => return Err(Failure::Broken(format!("it sent a line of over {MAX_LINE_BYTES} bytes"))),
                None => return Err(Failure::Broken("it closed the connection".into())),
            },
            Some(share) = session.link.shares.recv(), if takes_shares => session.submit(share, Instant::now()),
            _ = ticks.tick() => session.tick(Instant::now())?,
        }
        // One read can bring thousands of lines, and taking those from the buffer never yields by itself.
        tokio::task::yield_now().await;
        if let Some(redirect) = session.redirect.take() {
            let own_host = transport::host(&session.link.pool.config);
            match &redirect.host {
                Some(host) if !host.trim_matches(['[', ']']).eq_ignore_ascii_case(own_host) => {
                    session.link.pool.complain(&format!("refusing a redirect to another host, {host}"));
                }
                _ => return Ok(redirect),
            }
        }
    }
}
