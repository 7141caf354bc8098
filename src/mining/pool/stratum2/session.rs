//! One Stratum V2 connection without its socket: messages and the time go in, and messages come out.
//!
//! It sets the connection up, and opens one channel for all of the task's devices.

use super::{
    channel::{Channel, read_target},
    frame::{Message, short_text, words},
    hashrate,
    jobs::Jobs,
    unconfirmed::Unconfirmed,
};
use crate::mining::{
    pool::{
        USER_AGENT, conversation, conversation::Conversation, failure::Failure, link::Link, redirect::Redirect,
        settings::ChannelKind, transport,
    },
    work::Share,
};
use common_messages_sv2::{Protocol, SetupConnectionOwned};
use mining_sv2::{OpenExtendedMiningChannelOwned, OpenStandardMiningChannelOwned, UpdateChannelOwned};
use parsers_sv2::{CommonMessagesOwned as Common, MiningOwned as Mining};
use std::{
    mem,
    time::{Duration, Instant},
};

const VERSION: u16 = 2;
/// In our setup.
const STANDARD_JOBS_ONLY: u32 = 1;
/// In the pool's reply to it.
const FIXED_VERSION: u32 = 1;
/// It gives 2^48 headers and nonces for each second, even with a fixed version.
const WANTED_EXTRANONCE_BYTES: u16 = 2;
const MAX_EXTRANONCE_BYTES: usize = 32;
const ANY_TARGET: [u8; 32] = [0xff; 32];

pub struct Session<'a> {
    link: &'a mut Link,
    said: Vec<Message>,
    redirect: Option<Redirect>,
    /// The kind that is being asked for, or that is open.
    kind: ChannelKind,
    /// Whether a standard channel will do, if an extended one is refused.
    may_fall_back: bool,
    /// The flags of the pool's reply to the setup, or of its refusal.
    setup_flags: Option<u32>,
    channel: Option<Channel>,
    last_heard: Instant,
    last_had_work: Instant,
    has_guessed_hashrate: bool,
    has_nudged: bool,
    has_explained_silence: bool,
}

impl<'a> Session<'a> {
    /// Without a `kind`, it asks for an extended channel first.
    pub fn new(link: &'a mut Link, kind: Option<ChannelKind>, port: u16, now: Instant) -> Self {
        let setup = SetupConnectionOwned {
            protocol: Protocol::MiningProtocol,
            min_version: VERSION,
            max_version: VERSION,
            flags: if kind == Some(ChannelKind::Standard) { STANDARD_JOBS_ONLY } else { 0 },
            endpoint_host: short_text(transport::host(&link.pool.config)),
            endpoint_port: port,
            vendor: short_text("reaperd"),
            hardware_version: short_text(""),
            firmware: short_text(USER_AGENT),
            device_id: short_text(""),
        };
        Self {
            link,
            said: vec![setup.into()],
            redirect: None,
            kind: kind.unwrap_or(ChannelKind::Extended),
            may_fall_back: kind.is_none(),
            setup_flags: None,
            channel: None,
            last_heard: now,
            last_had_work: now,
            has_guessed_hashrate: false,
            has_nudged: false,
            has_explained_silence: false,
        }
    }

    /// Whether it ended at a pool that answered the setup, and then neither opened nor refused an extended channel.
    pub fn may_lack_extended_channels(&self) -> bool {
        self.may_fall_back && self.setup_flags.is_some() && self.channel.is_none()
    }

    fn has_work(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.jobs.running.is_some())
    }

    fn say(&mut self, message: Mining) {
        self.said.push(Message::Mining(message));
    }

    fn heard_about_connection(&mut self, message: Common, now: Instant) -> Result<(), Failure> {
        match message {
            Common::SetupConnectionSuccess(reply) if self.setup_flags.is_none() => {
                if reply.used_version != VERSION {
                    return Err(Failure::Refused(format!("it speaks version {}, not {VERSION}", reply.used_version)));
                }
                self.setup_flags = Some(reply.flags);
                self.ask_for_channel(now);
            }
            Common::SetupConnectionError(refusal) => {
                self.setup_flags = Some(refusal.flags);
                let problem = format!("it refused the connection: {}", words(&refusal.error_code));
                // It may want the other flags, which the next try sends.
                return Err(if self.may_fall_back { Failure::Broken(problem) } else { Failure::Refused(problem) });
            }
            Common::Reconnect(wish) => {
                self.redirect = Some(Redirect {
                    host: Some(words(&wish.new_host)).filter(|host| !host.is_empty()),
                    port: Some(wish.new_port).filter(|&port| port != 0),
                    wait: Duration::ZERO,
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn ask_for_channel(&mut self, now: Instant) {
        self.has_guessed_hashrate = hashrate::known(&self.link.pool, now).is_none();
        let nominal_hash_rate = hashrate::declared(&self.link.pool, now);
        let (request_id, max_target) = (self.kind as u32 + 1, ANY_TARGET.into());
        let user_identity = short_text(&self.link.pool.config.user);
        self.say(match self.kind {
            ChannelKind::Extended => Mining::OpenExtendedMiningChannel(OpenExtendedMiningChannelOwned {
                request_id,
                user_identity,
                nominal_hash_rate,
                max_target,
                min_extranonce_size: WANTED_EXTRANONCE_BYTES,
            }),
            ChannelKind::Standard => Mining::OpenStandardMiningChannel(OpenStandardMiningChannelOwned {
                request_id,
                user_identity,
                nominal_hash_rate,
                max_target,
            }),
        });
    }

    fn heard_while_opening(&mut self, message: Mining, now: Instant) -> Result<(), Failure> {
        let (id, group, target, prefix, size) = match (self.kind, message) {
            (ChannelKind::Extended, Mining::OpenExtendedMiningChannelSuccess(new)) => {
                (new.channel_id, new.group_channel_id, new.target, new.extranonce_prefix, new.extranonce_size.into())
            }
            (ChannelKind::Standard, Mining::OpenStandardMiningChannelSuccess(new)) => {
                (new.channel_id, new.group_channel_id, new.target, new.extranonce_prefix, 0)
            }
            (kind, Mining::OpenMiningChannelError(refusal)) => {
                let problem = format!("refused to open {kind}: {}", words(&refusal.error_code));
                if !mem::take(&mut self.may_fall_back) {
                    return Err(Failure::Refused(format!("it {problem}")));
                }
                self.link.pool.remark(&format!(" {problem}; asking for a standard one"));
                self.kind = ChannelKind::Standard;
                self.ask_for_channel(now);
                return Ok(());
            }
            _ => {
                self.link.pool.complain("ignoring a message that came before the channel was open");
                return Ok(());
            }
        };
        if size > MAX_EXTRANONCE_BYTES {
            return Err(Failure::Refused(format!("the extranonce size {size} is over {MAX_EXTRANONCE_BYTES}")));
        }
        let config = &self.link.pool.config;
        let target = read_target(&target).ok_or(Failure::Refused("its target is zero".into()))?;
        let rolls_version = config.version_rolling && self.setup_flags.is_some_and(|flags| flags & FIXED_VERSION == 0);
        let jobs = Jobs::new(config.algorithm, rolls_version, target, prefix.into_bytes(), size);
        self.channel =
            Some(Channel { id, group: Some(group), kind: self.kind, jobs, unconfirmed: Unconfirmed::default() });
        self.link.pool.remark(&format!(" has opened {}", self.kind));
        Ok(())
    }

    /// Corrects a guess. It also stands in for a ping, which V2 lacks: the reference pool answers with a target.
    fn declare_hashrate_when_due(&mut self, channel_id: u32, now: Instant) {
        let pool = &self.link.pool;
        let knows_better = self.has_guessed_hashrate && hashrate::known(pool, now).is_some();
        let is_quiet = !self.has_nudged && now - self.last_heard >= pool.config.idle_timeout / 2;
        if knows_better || is_quiet {
            self.has_guessed_hashrate &= !knows_better;
            self.has_nudged |= is_quiet;
            let (nominal_hash_rate, maximum_target) = (hashrate::declared(pool, now), ANY_TARGET.into());
            self.say(Mining::UpdateChannel(UpdateChannelOwned { channel_id, nominal_hash_rate, maximum_target }));
        }
    }
}

impl Conversation for Session<'_> {
    type Heard = Option<Message>;
    type Said = Vec<Message>;

    fn link(&mut self) -> &mut Link {
        self.link
    }

    fn takes_shares(&self, now: Instant) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.unconfirmed.has_room(now))
    }

    fn submit(&mut self, share: Share, now: Instant) {
        let message = self.channel.as_mut().and_then(|channel| channel.submit(share, now));
        self.said.extend(message.map(Message::Mining));
    }

    fn receive(&mut self, heard: Option<Message>, now: Instant) -> Result<(), Failure> {
        let Some(message) = heard else { return Ok(()) };
        (self.last_heard, self.has_nudged) = (now, false);
        if self.has_work() {
            self.last_had_work = now;
        }
        match (message, &mut self.channel) {
            (Message::Common(message), _) => self.heard_about_connection(message, now),
            (Message::Mining(message), Some(channel)) => channel.receive(message, self.link, now),
            (Message::Mining(message), None) if self.setup_flags.is_some() => self.heard_while_opening(message, now),
            _ => Ok(()),
        }
    }

    fn tick(&mut self, now: Instant) -> Result<(), Failure> {
        let pool = self.link.pool.clone();
        if !self.has_work() {
            let missing = match (self.setup_flags, &self.channel) {
                (None, _) => "answer to the setup",
                (_, None) => "answer to the request for a channel",
                _ => "job for its latest block",
            };
            conversation::limit_wait_for_work(&pool.config, now - self.last_had_work, missing)?;
        }
        if let Some(channel) = &self.channel {
            let timeout = pool.config.submit_timeout;
            if channel.unconfirmed.longest_wait(now) >= timeout && !mem::replace(&mut self.has_explained_silence, true)
            {
                let seconds = timeout.as_secs();
                pool.remark(&format!(
                    " has not confirmed a share from {seconds} s ago; it may wait for a batch of them"
                ));
            }
            self.declare_hashrate_when_due(channel.id, now);
        }
        conversation::limit_silence(&pool.config, now - self.last_heard)
    }

    fn take_output(&mut self) -> (Vec<Message>, Option<Redirect>) {
        (mem::take(&mut self.said), self.redirect.take())
    }
}
