//! Connects a Stratum session to its pool, line by line.

use super::session::Session;
use crate::mining::pool::{Connector, Failure, Link, Redirect, Redirectable, redirect, session_io, transport};
use futures_util::{TryStreamExt, future::BoxFuture};
use std::{convert::Infallible, time::Instant};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct StratumConnector {
    /// Some pools hang up on a method that they do not know.
    avoids_extensions: bool,
}

impl Connector for StratumConnector {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
        if link.pool.config.has_unused_authority_key() {
            let problem = "the URL ends in a Stratum V2 key, but its scheme means V1, so the key protects nothing";
            link.pool.warn(&format!("{problem}; write stratum2+tcp://"));
        }
        Box::pin(redirect::follow(self, link))
    }
}

impl Redirectable for StratumConnector {
    async fn connect(&mut self, link: &mut Link, port: u16) -> Result<Redirect, Failure> {
        let (reader, writer) = tokio::io::split(transport::connect(&link.pool.config, port).await?);
        let codec = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), MAX_LINE_BYTES);
        let lines = FramedRead::new(reader, codec).map_err(|error| match error {
            AnyDelimiterCodecError::Io(error) => error.into(),
            _ => Failure::Broken(format!("it sent a line of over {MAX_LINE_BYTES} bytes")),
        });
        let mut session = Session::new(link, !self.avoids_extensions, Instant::now());
        let ending = session_io::run(&mut session, lines, writer, Ok).await.map_err(|failure| match failure {
            Failure::Broken(problem) if !session.has_received_json => Failure::Unintelligible(problem),
            failure => failure,
        });
        if matches!(ending, Err(Failure::Broken(_) | Failure::Unintelligible(_))) {
            // Only for the next try: a pool that was restarting hangs up just the same.
            self.avoids_extensions = !self.avoids_extensions && !session.has_work();
        }
        ending
    }
}
