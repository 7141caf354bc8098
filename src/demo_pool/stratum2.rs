//! The demo pool's Stratum V2. It opens one channel of either kind for each connection, and answers every share.

use super::DemoPool;
use crate::mining::{
    dialect::{DEMO_EXTRANONCE2_BYTES as EXTRANONCE_BYTES, bitcoin::demo_coinbase},
    pool::{
        authority::AuthorityKey,
        stratum2::frame::{self, Message, short_text},
    },
    pow::{
        Header,
        dialect::{DemoJob, Refusal},
        sha256d,
    },
};
use binary_sv2::Sv2OptionOwned;
use bitcoin::secp256k1::{Keypair, Secp256k1};
use common_messages_sv2::{Protocol, SetupConnectionErrorOwned, SetupConnectionOwned, SetupConnectionSuccess};
use futures_util::StreamExt;
use mining_sv2::*;
use noise_sv2::{ELLSWIFT_ENCODING_SIZE, Responder};
use parsers_sv2::{CommonMessagesOwned as Common, MiningOwned as Mining};
use std::{fmt::Debug, io, net::SocketAddr, sync::LazyLock, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_util::codec::FramedRead;

const CHANNEL: u32 = 1;
const GROUP: u32 = 2;
const CERTIFICATE_LIFE: Duration = Duration::from_secs(3600);

/// Anyone can derive it, so it proves nothing. It keeps the demo pool's URL the same at each start.
static AUTHORITY: LazyLock<Keypair> = LazyLock::new(|| {
    Keypair::from_seckey_slice(&Secp256k1::signing_only(), &sha256d(b"reaperd demo pool"))
        .expect("this hash is a valid key")
});

pub fn url(address: SocketAddr) -> String {
    format!("stratum2+tcp://{address}/{}", authority_key())
}

fn authority_key() -> AuthorityKey {
    AuthorityKey(AUTHORITY.x_only_public_key().0)
}

struct Client<'a> {
    pool: &'a DemoPool,
    prefix: [u8; 4],
    /// `None` until a channel is open.
    is_extended: Option<bool>,
    height: Option<u32>,
}

fn io_error(error: impl Debug) -> io::Error {
    io::Error::other(format!("{error:?}"))
}

pub async fn serve(pool: &DemoPool, mut stream: TcpStream) -> io::Result<()> {
    let mut first_message = [0; ELLSWIFT_ENCODING_SIZE];
    stream.read_exact(&mut first_message).await?;
    let responder =
        Responder::from_authority_kp(&authority_key().0.serialize(), &AUTHORITY.secret_bytes(), CERTIFICATE_LIFE);
    let (reply, engine) = responder.map_err(io_error)?.step_1(first_message).map_err(io_error)?;
    stream.write_all(&reply).await?;

    let ((reader, mut writer), (decoder, mut encoder)) = (stream.split(), frame::split(engine));
    let (mut frames, mut jobs) = (FramedRead::new(reader, decoder), pool.newest.subscribe());
    let prefix = pool.chain.lock().next_serial().to_be_bytes();
    let mut client = Client { pool, prefix, is_extended: None, height: None };
    loop {
        if client.height.is_none() {
            jobs.mark_changed();
        }
        let messages = tokio::select! {
            frame = frames.next() => match frame.transpose()? {
                Some(Some(Message::Common(Common::SetupConnection(setup)))) => vec![answer_setup(&setup)],
                Some(Some(Message::Mining(request))) => client.answer(request).map_err(io_error)?.into_iter().map(Message::Mining).collect(),
                Some(_) => Vec::new(),
                None => return Ok(()),
            },
            _ = jobs.changed(), if client.is_extended.is_some() => {
                client.announce(&jobs.borrow_and_update()).map_err(io_error)?.into_iter().map(Message::Mining).collect()
            }
        };
        writer.write_all(&encoder.encode(messages)?).await?;
        // Taking frames from the buffer never yields by itself.
        tokio::task::yield_now().await;
    }
}

fn answer_setup(setup: &SetupConnectionOwned) -> Message {
    let refusal = |code| SetupConnectionErrorOwned { flags: 0, error_code: short_text(code) }.into();
    match setup.protocol {
        _ if !(setup.min_version..=setup.max_version).contains(&2) => refusal("protocol-version-mismatch"),
        Protocol::MiningProtocol => SetupConnectionSuccess { used_version: 2, flags: 0 }.into(),
        _ => refusal("unsupported-protocol"),
    }
}

impl Client<'_> {
    fn answer(&mut self, request: Mining) -> Result<Option<Mining>, binary_sv2::Error> {
        let target = self.pool.newest.borrow().target.to_le_bytes().into();
        Ok(Some(match request {
            Mining::OpenExtendedMiningChannel(request)
                if usize::from(request.min_extranonce_size) > EXTRANONCE_BYTES =>
            {
                let (request_id, code) =
                    (request.request_id, ERROR_CODE_OPEN_MINING_CHANNEL_MIN_EXTRANONCE_SIZE_TOO_LARGE);
                Mining::OpenMiningChannelError(OpenMiningChannelErrorOwned { request_id, error_code: short_text(code) })
            }
            Mining::OpenExtendedMiningChannel(request) => {
                (self.is_extended, self.height) = (Some(true), None);
                Mining::OpenExtendedMiningChannelSuccess(OpenExtendedMiningChannelSuccessOwned {
                    request_id: request.request_id,
                    channel_id: CHANNEL,
                    target,
                    extranonce_size: EXTRANONCE_BYTES as u16,
                    extranonce_prefix: self.prefix.to_vec().try_into()?,
                    group_channel_id: GROUP,
                })
            }
            Mining::OpenStandardMiningChannel(request) => {
                (self.is_extended, self.height) = (Some(false), None);
                Mining::OpenStandardMiningChannelSuccess(OpenStandardMiningChannelSuccessOwned {
                    request_id: request.request_id,
                    channel_id: CHANNEL,
                    target,
                    extranonce_prefix: self.prefix.to_vec().try_into()?,
                    group_channel_id: GROUP,
                })
            }
            Mining::UpdateChannel(_) => {
                Mining::SetTarget(SetTargetOwned { channel_id: CHANNEL, maximum_target: target })
            }
            Mining::SubmitSharesStandard(share) => self.judge(share, &[]),
            Mining::SubmitSharesExtended(share) => {
                self.judge(frame::standard_share(&share), share.extranonce.as_bytes())
            }
            _ => return Ok(None),
        }))
    }

    fn announce(&mut self, job: &DemoJob) -> Result<Vec<Mining>, binary_sv2::Error> {
        let is_new_block = self.height.replace(job.height) != Some(job.height);
        let (channel_id, job_id, version, time) = (CHANNEL, job.id, job.header.version(), job.header.time() as u32);
        let (min_ntime, coinbase) = (Sv2OptionOwned::new((!is_new_block).then_some(time)), demo_coinbase(job));
        let mut messages =
            vec![Mining::SetTarget(SetTargetOwned { channel_id, maximum_target: job.target.to_le_bytes().into() })];
        messages.push(match self.is_extended {
            Some(true) => Mining::NewExtendedMiningJob(NewExtendedMiningJobOwned {
                channel_id,
                job_id,
                min_ntime,
                version,
                version_rolling_allowed: true,
                merkle_path: Vec::from_iter(coinbase.merkle_branch.into_iter().map(Into::into)).try_into()?,
                coinbase_tx_prefix: coinbase.before.try_into()?,
                coinbase_tx_suffix: coinbase.after.try_into()?,
            }),
            _ => {
                let merkle_root = coinbase.merkle_root(&self.prefix).into();
                Mining::NewMiningJob(NewMiningJobOwned { channel_id, job_id, min_ntime, version, merkle_root })
            }
        });
        if is_new_block {
            let (prev_hash, nbits) = (job.header.previous_block().to_vec().try_into()?, job.header.bits());
            let tip = SetNewPrevHashOwned { channel_id, job_id, prev_hash, min_ntime: time, nbits };
            messages.push(Mining::SetNewPrevHash(tip));
        }
        Ok(messages)
    }

    fn judge(&self, share: SubmitSharesStandard, extranonce: &[u8]) -> Mining {
        let size = self.is_extended.map(|is_extended| if is_extended { EXTRANONCE_BYTES } else { 0 });
        let verdict = self.pool.chain.lock().judge(Some(share.job_id), 1, |job| {
            if share.channel_id != CHANNEL || size != Some(extranonce.len()) {
                return Err(Refusal::Malformed);
            } else if (share.version ^ job.header.version()) & !Header::ROLLABLE_BITS != 0 {
                return Err(Refusal::Altered);
            }
            let root = demo_coinbase(job).merkle_root(&[&self.prefix, extranonce].concat());
            let header = job.header.with_version(share.version).with_bytes(Header::MERKLE_ROOT.start, &root);
            Ok((header.with_time(share.ntime.into()).with_nonce(share.nonce), None))
        });
        let (channel_id, sequence_number) = (share.channel_id, share.sequence_number);
        let code = match verdict {
            Ok(_) => {
                return Mining::SubmitSharesSuccess(SubmitSharesSuccess {
                    channel_id,
                    last_sequence_number: sequence_number,
                    new_submits_accepted_count: 1,
                    new_shares_sum: self.pool.newest.borrow().difficulty.0 as u64,
                });
            }
            Err(Refusal::Stale) => ERROR_CODE_SUBMIT_SHARES_STALE_SHARE,
            Err(Refusal::Duplicate) => ERROR_CODE_SUBMIT_SHARES_DUPLICATE_SHARE,
            Err(Refusal::LowDifficulty) => ERROR_CODE_SUBMIT_SHARES_DIFFICULTY_TOO_LOW,
            Err(_) => ERROR_CODE_SUBMIT_SHARES_INVALID_SHARE,
        };
        Mining::SubmitSharesError(SubmitSharesErrorOwned { channel_id, sequence_number, error_code: short_text(code) })
    }
}
