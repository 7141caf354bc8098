//! One Stratum V2 connection without its socket: it takes messages and the current time, and returns messages.
//!
//! It has one channel for all of the task's devices.

use super::{
    channel::Channel,
    frame::{Message, short_text, to_text},
    hashrate,
    setup::{ANY_TARGET, ChannelSetup, Progress},
};
use crate::mining::{
    pool::{ChannelKind, Failure, Link, Redirect, StratumSession, session_io},
    work::Share,
};
use mining_sv2::{CloseChannelOwned, UpdateChannelOwned};
use parsers_sv2::{CommonMessagesOwned as Common, MiningOwned as Mining};
use std::{
    mem,
    time::{Duration, Instant},
};

pub struct Session<'a> {
    link: &'a mut Link,
    outgoing: Vec<Message>,
    redirect: Option<Redirect>,
    pub(super) setup: ChannelSetup,
    channel: Option<Channel>,
    hashrate: Declared,
    last_received: Instant,
    last_had_work: Instant,
    has_pinged: bool,
}

/// What the pool was told about this channel's hash rate.
#[derive(PartialEq)]
enum Declared {
    Guess,
    CorrectedGuess,
    Known,
}

impl<'a> Session<'a> {
    /// Without a `kind`, it asks for an extended channel first.
    pub fn new(link: &'a mut Link, kind: Option<ChannelKind>, port: u16, now: Instant) -> Self {
        let setup = ChannelSetup::new(kind);
        Self {
            outgoing: vec![setup.setup_message(&link.pool.config, port)],
            link,
            redirect: None,
            setup,
            channel: None,
            hashrate: Declared::Guess,
            last_received: now,
            last_had_work: now,
            has_pinged: false,
        }
    }

    fn has_work(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.jobs.running.is_some())
    }

    fn send(&mut self, message: Mining) {
        self.outgoing.push(Message::Mining(message));
    }

    fn receive_common(&mut self, message: Common, now: Instant) -> Result<(), Failure> {
        match message {
            Common::SetupConnectionSuccess(reply) if !self.setup.is_set_up() => {
                self.setup.setup_accepted(reply)?;
                self.ask_for_channel(now);
            }
            Common::SetupConnectionError(refusal) => return Err(self.setup.setup_refused(refusal)),
            Common::Reconnect(to) => {
                self.redirect = Some(Redirect::new(&to_text(&to.new_host), to.new_port, Duration::ZERO))
            }
            _ => {}
        }
        Ok(())
    }

    fn ask_for_channel(&mut self, now: Instant) {
        let known = hashrate::known(&self.link.pool, now);
        self.hashrate = if known.is_some() { Declared::Known } else { Declared::Guess };
        let request = self.setup.request(&self.link.pool.config, known.unwrap_or(hashrate::GUESS));
        self.send(request);
    }

    /// Replaces a guessed rate with the measured one. It also serves as a ping, which V2 lacks: the reference pool
    /// answers with a target.
    fn declare_hashrate_when_due(&mut self, channel_id: u32, now: Instant) {
        let known = hashrate::known(&self.link.pool, now);
        let knows_better = self.hashrate == Declared::Guess && known.is_some();
        let is_quiet = !self.has_pinged && now - self.last_received >= self.link.pool.config.idle_timeout / 2;
        if knows_better {
            self.hashrate = Declared::CorrectedGuess;
        }
        if knows_better || is_quiet {
            self.has_pinged |= is_quiet;
            let (nominal_hash_rate, maximum_target) = (known.unwrap_or(hashrate::GUESS), ANY_TARGET.into());
            self.send(Mining::UpdateChannel(UpdateChannelOwned { channel_id, nominal_hash_rate, maximum_target }));
        }
    }

    /// A running job keeps its target, and on a quiet chain no other job may come.
    fn reopen(&mut self, channel_id: u32, now: Instant) {
        self.link
            .pool
            .info(": its first target is too hard for the measured hash rate, so the channel is opened again");
        self.send(Mining::CloseChannel(CloseChannelOwned { channel_id, reason_code: short_text("hashrate-changed") }));
        (self.channel, self.last_had_work) = (None, now);
        self.link.void_jobs();
        self.ask_for_channel(now);
    }

    fn wait_for_work(&mut self, now: Instant) -> Result<(), Failure> {
        let missing = match (self.setup.is_set_up(), &self.channel) {
            (false, _) => "answer to the setup",
            (_, None) => "answer to the request for a channel",
            _ => "job for its latest block",
        };
        session_io::limit_wait_for_work(self.link, now - self.last_had_work, missing)
    }
}

impl StratumSession for Session<'_> {
    type Incoming = Option<Message>;
    type Outgoing = Vec<Message>;

    fn link(&mut self) -> &mut Link {
        self.link
    }

    fn takes_shares(&self, now: Instant) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.unconfirmed.has_room(now))
    }

    fn submit(&mut self, share: Share, now: Instant) {
        let message = self.channel.as_mut().and_then(|channel| channel.submit(share, now));
        self.outgoing.extend(message.map(Message::Mining));
    }

    fn receive(&mut self, received: Option<Message>, now: Instant) -> Result<(), Failure> {
        let Some(message) = received else { return Ok(()) };
        (self.last_received, self.has_pinged) = (now, false);
        if self.has_work() {
            self.last_had_work = now;
        }
        match (message, &mut self.channel) {
            (Message::Common(message), _) => self.receive_common(message, now)?,
            (Message::Mining(message), Some(channel)) => channel.receive(message, self.link, now)?,
            (Message::Mining(message), None) => match self.setup.receive(message, &self.link.pool)? {
                Progress::Unchanged => {}
                Progress::AskAgain => self.ask_for_channel(now),
                Progress::Open(channel) => self.channel = Some(*channel),
            },
            _ => {}
        }
        Ok(())
    }

    fn tick(&mut self, now: Instant) -> Result<(), Failure> {
        if !self.has_work() {
            self.wait_for_work(now)?;
        }
        if let Some(channel) = &mut self.channel {
            channel.unconfirmed.check_missing_verdicts(&self.link.pool, now)?;
            let id = channel.id;
            match self.hashrate == Declared::CorrectedGuess && channel.jobs.is_running_far_too_hard() {
                true => self.reopen(id, now),
                false => self.declare_hashrate_when_due(id, now),
            }
        }
        session_io::limit_idling(self.link, self.last_received, now)
    }

    fn take_output(&mut self) -> (Vec<Message>, Option<Redirect>) {
        (mem::take(&mut self.outgoing), self.redirect.take())
    }
}
