//! Connects a Stratum V2 session to its pool, once the pool has shown its certificate.

use super::{frame, session::Session};
use crate::{
    mining::pool::{
        ChannelKind, Connector, Failure, Link, Redirect, Redirectable,
        authority::AuthorityKey,
        redirect, session_io,
        settings::Stratum2,
        transport::{self, CONNECT_TIMEOUT},
    },
    util::{text, unix_seconds},
};
use futures_util::{TryStreamExt, future::BoxFuture};
use noise_sv2::{Error, INITIATOR_EXPECTED_HANDSHAKE_MESSAGE_SIZE, Initiator, NoiseEngine};
use std::{convert::Infallible, io, time::Instant};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};
use tokio_util::codec::FramedRead;

/// What `noise_sv2` allows between the two clocks.
const DRIFT_SECONDS: u32 = 10;

pub struct Stratum2Connector {
    pub settings: Stratum2,
    /// Some pools hang up on a kind of channel that they lack, or never answer.
    pub avoids_extended: bool,
}

impl Connector for Stratum2Connector {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
        Box::pin(redirect::follow(self, link))
    }

    fn has_fallback(&self) -> bool {
        self.avoids_extended
    }
}

impl Redirectable for Stratum2Connector {
    async fn connect(&mut self, link: &mut Link, port: u16) -> Result<Redirect, Failure> {
        let mut stream = transport::connect(&link.pool.config, port).await?;
        let (decoder, mut encoder) = frame::split(handshake(&mut stream, self.settings.authority).await?);
        if self.settings.authority.is_none() {
            link.pool.warn("its identity is not checked, because allow_unauthenticated is set");
        }
        let (reader, writer) = tokio::io::split(stream);
        let frames = FramedRead::new(reader, decoder).err_into();
        let channel = self.settings.channel.or(self.avoids_extended.then_some(ChannelKind::Standard));
        let mut session = Session::new(link, channel, port, Instant::now());
        let ending = session_io::run(&mut session, frames, writer, |outgoing| Ok(encoder.encode(outgoing)?)).await;
        if ending.is_err() {
            // Only for the next try: a pool that was restarting hangs up just the same.
            self.avoids_extended = session.setup.may_lack_extended_channels();
        }
        ending
    }
}

async fn handshake(stream: &mut transport::Stream, authority: Option<AuthorityKey>) -> Result<NoiseEngine, Failure> {
    let not_stratum2 =
        |sign: &str| Failure::Unintelligible(format!("it does not seem to speak Stratum V2 on this port ({sign})"));
    let unusable = |error| Failure::Broken(format!("the handshake cannot begin: {error:?}"));
    let initiator = authority.map_or_else(Initiator::without_pk, |key| Initiator::from_raw_k(key.0.serialize()));
    let mut initiator = initiator.map_err(unusable)?;
    let first_message = initiator.step_0().map_err(|error| unusable(error.into()))?;

    let mut reply = [0; INITIATOR_EXPECTED_HANDSHAKE_MESSAGE_SIZE];
    let exchange = async {
        stream.write_all(&first_message).await?;
        stream.read_exact(&mut reply).await
    };
    match timeout(CONNECT_TIMEOUT, exchange).await {
        Ok(Ok(_)) => {}
        Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(not_stratum2("it closed the connection"))?
        }
        Ok(Err(error)) => Err(not_stratum2(&error.to_string()))?,
        Err(_) => Err(not_stratum2("it did not answer in time"))?,
    }
    let now = unix_seconds() as u32;
    initiator.step_2_with_now(reply, now).map_err(|error| match error {
        Error::InvalidCertificate(certificate) if certificate.version != noise_sv2::CERTIFICATE_VERSION => {
            Failure::Refused(format!("its certificate has the unknown version {}", certificate.version))
        }
        Error::InvalidCertificate(certificate) => Failure::Refused(certificate_problem(
            certificate.valid_from.saturating_sub(now),
            now.saturating_sub(certificate.not_valid_after),
        )),
        _ => not_stratum2("its handshake cannot be decrypted"),
    })
}

/// The crate gives one error for a wrong key and a wrong clock, and it looks at the dates first.
fn certificate_problem(seconds_early: u32, seconds_late: u32) -> String {
    let (span, when) = match (seconds_early, seconds_late) {
        (..=DRIFT_SECONDS, ..=DRIFT_SECONDS) => {
            return "its certificate is not signed by the authority key in the URL, so either that key is wrong or \
                    another server poses as the pool; the clock is not the cause"
                .into();
        }
        (_, ..=DRIFT_SECONDS) => (seconds_early, "begins in"),
        _ => (seconds_late, "has been over for"),
    };
    format!(
        "its certificate {when} {}, so this machine's clock or the pool's is wrong; \
         the authority key in the URL can only be checked once they agree",
        text::seconds(span.into())
    )
}
