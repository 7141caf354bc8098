//! From the handshake to an open channel: `SetupConnection`, the request, and the fallback to a standard channel.

use super::{
    channel::{Channel, read_target},
    frame::{Message, short_text, to_text},
    jobs::Jobs,
    unconfirmed::Unconfirmed,
};
use crate::mining::pool::{ChannelKind, Failure, Pool, PoolConfig, USER_AGENT};
use common_messages_sv2::{Protocol, SetupConnectionErrorOwned, SetupConnectionOwned, SetupConnectionSuccess};
use mining_sv2::{OpenExtendedMiningChannelOwned, OpenStandardMiningChannelOwned};
use parsers_sv2::MiningOwned as Mining;
use std::mem;

const VERSION: u16 = 2;
/// A flag of our setup.
const STANDARD_JOBS_ONLY: u32 = 1;
/// Flags of the pool's reply to it.
const FIXED_VERSION: u32 = 1;
const EXTENDED_CHANNELS_ONLY: u32 = 2;
/// That is enough for 2^48 hashes in each second, even with a fixed version.
const WANTED_EXTRANONCE_BYTES: u16 = 2;
const MAX_EXTRANONCE_BYTES: usize = 32;
pub const ANY_TARGET: [u8; 32] = [0xff; 32];

pub struct ChannelSetup {
    kind: ChannelKind,
    /// Whether a standard channel is still worth asking for.
    may_fall_back: bool,
    /// From the pool's answer to the setup.
    flags: Option<u32>,
    requests: u32,
    refusals: Vec<String>,
}

pub enum Progress {
    Unchanged,
    AskAgain,
    Open(Box<Channel>),
}

impl ChannelSetup {
    /// Without a `kind`, it asks for an extended channel first.
    pub fn new(kind: Option<ChannelKind>) -> Self {
        let (kind, may_fall_back) = (kind.unwrap_or(ChannelKind::Extended), kind.is_none());
        Self { kind, may_fall_back, flags: None, requests: 0, refusals: Vec::new() }
    }

    pub fn is_set_up(&self) -> bool {
        self.flags.is_some()
    }

    /// Whether the pool has answered the setup, and then neither opened nor refused an extended channel.
    pub fn may_lack_extended_channels(&self) -> bool {
        self.may_fall_back && self.is_set_up()
    }

    pub fn setup_message(&self, config: &PoolConfig, port: u16) -> Message {
        Message::from(SetupConnectionOwned {
            protocol: Protocol::MiningProtocol,
            min_version: VERSION,
            max_version: VERSION,
            flags: if self.kind == ChannelKind::Standard { STANDARD_JOBS_ONLY } else { 0 },
            endpoint_host: short_text(config.host()),
            endpoint_port: port,
            vendor: short_text("reaperd"),
            hardware_version: short_text(""),
            firmware: short_text(USER_AGENT),
            device_id: short_text(""),
        })
    }

    pub fn setup_accepted(&mut self, reply: SetupConnectionSuccess) -> Result<(), Failure> {
        if reply.used_version != VERSION {
            return Err(Failure::Refused(format!("it speaks version {}, not {VERSION}", reply.used_version)));
        }
        self.flags = Some(reply.flags);
        self.may_fall_back &= reply.flags & EXTENDED_CHANNELS_ONLY == 0;
        Ok(())
    }

    pub fn setup_refused(&mut self, refusal: SetupConnectionErrorOwned) -> Failure {
        self.flags = Some(refusal.flags);
        let problem = format!("it refused the connection: {}", to_text(&refusal.error_code));
        // It may want the other flags, which the next try sends.
        if self.may_fall_back { Failure::Broken(problem) } else { Failure::Refused(problem) }
    }

    pub fn request(&mut self, config: &PoolConfig, nominal_hash_rate: f32) -> Mining {
        self.requests += 1;
        let (request_id, user_identity, max_target) = (self.requests, short_text(&config.user), ANY_TARGET.into());
        match self.kind {
            ChannelKind::Extended => Mining::OpenExtendedMiningChannel(OpenExtendedMiningChannelOwned {
                request_id,
                user_identity,
                nominal_hash_rate,
                max_target,
                min_extranonce_size: WANTED_EXTRANONCE_BYTES,
            }),
            ChannelKind::Standard => {
                let request =
                    OpenStandardMiningChannelOwned { request_id, user_identity, nominal_hash_rate, max_target };
                Mining::OpenStandardMiningChannel(request)
            }
        }
    }

    pub fn receive(&mut self, message: Mining, pool: &Pool) -> Result<Progress, Failure> {
        let Some(flags) = self.flags else { return Ok(Progress::Unchanged) };
        let (id, group, target, prefix, size) = match (self.kind, message) {
            (ChannelKind::Extended, Mining::OpenExtendedMiningChannelSuccess(new)) => {
                (new.channel_id, new.group_channel_id, new.target, new.extranonce_prefix, new.extranonce_size.into())
            }
            (ChannelKind::Standard, Mining::OpenStandardMiningChannelSuccess(new)) => {
                (new.channel_id, new.group_channel_id, new.target, new.extranonce_prefix, 0)
            }
            (_, Mining::OpenMiningChannelError(refusal)) => return self.refused(&to_text(&refusal.error_code), pool),
            _ => {
                pool.warn("ignoring a message that came before the channel was open");
                return Ok(Progress::Unchanged);
            }
        };
        self.may_fall_back = false;
        if size > MAX_EXTRANONCE_BYTES {
            return Err(Failure::Refused(format!("the extranonce size {size} is over {MAX_EXTRANONCE_BYTES}")));
        }
        let target = read_target(&target).ok_or(Failure::Refused("its target is zero".into()))?;
        let rolls_version = pool.config.version_rolling && flags & FIXED_VERSION == 0;
        let jobs = Jobs::new(pool.config.algorithm, rolls_version, target, prefix.into_bytes(), size);
        pool.info(&format!(" has opened {}", self.kind));
        let channel = Channel { id, group: Some(group), kind: self.kind, jobs, unconfirmed: Unconfirmed::default() };
        Ok(Progress::Open(Box::new(channel)))
    }

    fn refused(&mut self, code: &str, pool: &Pool) -> Result<Progress, Failure> {
        self.refusals.push(format!("{} ({code})", self.kind));
        let problem = format!("refused to open {}", self.refusals.join(" and "));
        if !mem::take(&mut self.may_fall_back) {
            return Err(Failure::Refused(format!("it {problem}")));
        }
        pool.info(&format!(" {problem}; asking for a standard one"));
        self.kind = ChannelKind::Standard;
        Ok(Progress::AskAgain)
    }
}
