//! The pool's side of one connection. Jobs and verdicts come from `channels_sv2`, as in the reference pool.

use super::{
    Extended, Rules,
    chain::{Chain, reward},
    wire::{Action, any_frame, frame_of},
};
use crate::support::ledger::{Ledger, Share};
use bitcoin::Target;
use channels_sv2::{
    extranonce_manager::ExtranonceAllocator,
    server::{
        extended::ExtendedChannel,
        group::GroupChannel,
        share_accounting::{ShareValidationError, ShareValidationResult},
        standard::StandardChannel,
    },
};
use common_messages_sv2::SetupConnectionSuccess;
use mining_sv2::*;
use parsers_sv2::{AnyMessageOwned as Message, CommonMessagesOwned as Common, MiningOwned as Mining};
use template_distribution_sv2::NewTemplateOwned;
use tokio::sync::mpsc;

pub const CHANNEL: u32 = 7;
pub const GROUP: u32 = 3;
const WHOLE_EXTRANONCE: u8 = 20;
const SHARES_PER_MINUTE: f32 = 1000.0;

enum Channel {
    Extended(ExtendedChannel),
    Standard(StandardChannel),
}

/// The two kinds have the same methods, and no trait.
macro_rules! either {
    ($channel:expr, $name:ident => $call:expr) => {
        match $channel {
            Channel::Extended($name) => $call,
            Channel::Standard($name) => $call,
        }
    };
}

pub struct Connection {
    pub number: usize,
    actions: mpsc::UnboundedSender<Action>,
    wants_standard_jobs: bool,
    prefixes: ExtranonceAllocator,
    group: GroupChannel,
    channel: Option<Channel>,
}

impl Connection {
    pub fn new(number: usize, actions: mpsc::UnboundedSender<Action>) -> Self {
        let prefixes =
            ExtranonceAllocator::new((number as u16).to_be_bytes().into(), WHOLE_EXTRANONCE, 65_536).unwrap();
        let group = GroupChannel::new_for_pool(GROUP, WHOLE_EXTRANONCE.into(), true, "test".into()).unwrap();
        Self { number, actions, wants_standard_jobs: false, prefixes, group, channel: None }
    }

    pub fn is_open(&self) -> bool {
        !self.actions.is_closed()
    }

    pub fn has_channel(&self) -> bool {
        self.channel.is_some() && self.is_open()
    }

    pub fn act(&self, action: Action) {
        let _ = self.actions.send(action);
    }

    fn send(&self, message: Mining) {
        self.act(Action::Frame(frame_of(Message::Mining(message))));
    }

    pub fn answer(&mut self, message: Message, rules: &Rules, chain: &Chain, ledger: &mut Ledger) {
        let request = match message {
            Message::Common(Common::SetupConnection(setup)) => {
                self.wants_standard_jobs = setup.flags & 1 == 1;
                return self.act(Action::Frame(frame_of(SetupConnectionSuccess { used_version: 2, flags: 0 }.into())));
            }
            Message::Mining(request) => request,
            other => return ledger.violations.push(other.to_string()),
        };
        let refusal = |request_id, code: &str| {
            Mining::OpenMiningChannelError(OpenMiningChannelErrorOwned {
                request_id,
                error_code: code.try_into().unwrap(),
            })
        };
        match (request, &mut self.channel) {
            (Mining::OpenExtendedMiningChannel(request), None) => match rules.extended {
                Extended::Offered | Extended::OfferedWithoutGroup => self.open_extended(request, rules, chain),
                Extended::Refused => self.send(refusal(request.request_id, "unsupported-channel")),
                Extended::Ignored => {}
                Extended::HungUpOn => self.act(Action::Close),
            },
            (Mining::OpenStandardMiningChannel(request), None) if rules.offers_standard => {
                self.open_standard(request, rules, chain)
            }
            (Mining::OpenStandardMiningChannel(request), None) => {
                self.send(refusal(request.request_id, "unknown-user"))
            }
            (Mining::UpdateChannel(update), Some(_)) if update.channel_id == CHANNEL => {}
            (Mining::SubmitSharesExtended(share), Some(Channel::Extended(channel))) if share.channel_id == CHANNEL => {
                let (number, verdict) = (share.sequence_number, channel.validate_share(share));
                self.send_verdict(number, verdict, ledger);
            }
            (Mining::SubmitSharesStandard(share), Some(Channel::Standard(channel))) if share.channel_id == CHANNEL => {
                let (number, verdict) = (share.sequence_number, channel.validate_share(share));
                self.send_verdict(number, verdict, ledger);
            }
            (other, _) => ledger.violations.push(other.to_string()),
        }
    }

    fn open_extended(&mut self, request: OpenExtendedMiningChannelOwned, rules: &Rules, chain: &Chain) {
        let prefix = self.prefixes.allocate_extended(request.min_extranonce_size.into()).unwrap();
        let extranonce_size = self.prefixes.rollable_extranonce_size().into();
        let frame = frame_of(Message::Mining(Mining::OpenExtendedMiningChannelSuccess(
            OpenExtendedMiningChannelSuccessOwned {
                request_id: request.request_id,
                channel_id: CHANNEL,
                target: rules.target().to_le_bytes().into(),
                extranonce_size,
                extranonce_prefix: prefix.as_bytes().to_vec().try_into().unwrap(),
                group_channel_id: GROUP,
            },
        )));
        let end = frame.len() - if matches!(rules.extended, Extended::OfferedWithoutGroup) { 4 } else { 0 };
        self.act(Action::Frame(any_frame(0, frame[2], &frame[6..end])));
        let channel = ExtendedChannel::new_for_pool(
            CHANNEL,
            request.user_identity.as_utf8_or_hex(),
            prefix,
            Target::from_le_bytes(request.max_target.to_array()),
            request.nominal_hash_rate,
            true,
            extranonce_size,
            rules.batch,
            SHARES_PER_MINUTE,
            "test".into(),
            Some(1000),
        );
        self.begin(Channel::Extended(channel.unwrap()), rules, chain);
    }

    fn open_standard(&mut self, request: OpenStandardMiningChannelOwned, rules: &Rules, chain: &Chain) {
        let prefix = self.prefixes.allocate_standard().unwrap();
        self.send(Mining::OpenStandardMiningChannelSuccess(OpenStandardMiningChannelSuccessOwned {
            request_id: request.request_id,
            channel_id: CHANNEL,
            target: rules.target().to_le_bytes().into(),
            extranonce_prefix: prefix.as_bytes().to_vec().try_into().unwrap(),
            group_channel_id: GROUP,
        }));
        let channel = StandardChannel::new_for_pool(
            CHANNEL,
            request.user_identity.as_utf8_or_hex(),
            prefix,
            Target::from_le_bytes(request.max_target.to_array()),
            request.nominal_hash_rate,
            rules.batch,
            SHARES_PER_MINUTE,
            "test".into(),
            Some(1000),
        );
        self.begin(Channel::Standard(channel.unwrap()), rules, chain);
    }

    fn begin(&mut self, mut channel: Channel, rules: &Rules, chain: &Chain) {
        either!(&mut channel, channel => channel.set_target(rules.target()).unwrap());
        self.channel = Some(channel);
        self.start_block(chain, true).into_iter().for_each(|message| self.send(message));
    }

    /// The messages that start the chain's latest block.
    pub fn start_block(&mut self, chain: &Chain, is_first: bool) -> Vec<Mining> {
        let (job, channel_id, job_id) = self.issue(&chain.first_template, is_first);
        let tip = chain.tip.clone();
        self.group.on_set_new_prev_hash(tip.clone()).unwrap();
        either!(self.channel.as_mut().unwrap(), channel => channel.on_set_new_prev_hash(tip.clone()).unwrap());
        let (prev_hash, min_ntime, nbits) = (tip.prev_hash, tip.header_timestamp, tip.n_bits);
        vec![job, Mining::SetNewPrevHash(SetNewPrevHashOwned { channel_id, job_id, prev_hash, min_ntime, nbits })]
    }

    /// The job's message, addressee and id. Only the first job is addressed to the channel, unless all must be.
    pub fn issue(&mut self, template: &NewTemplateOwned, is_first: bool) -> (Mining, u32, u32) {
        macro_rules! job_of {
            ($owner:expr) => {
                match $owner.get_future_job_id_from_template_id(template.template_id) {
                    Some(id) => $owner.get_future_job(id).unwrap(),
                    None => $owner.get_active_job().unwrap(),
                }
            };
        }
        let channel = self.channel.as_mut().unwrap();
        self.group.on_new_template(template.clone(), reward()).unwrap();
        if !is_first && !self.wants_standard_jobs {
            let job = job_of!(self.group);
            either!(channel, channel => channel.on_group_channel_job(job.clone()).unwrap());
            return (Mining::NewExtendedMiningJob(job.get_job_message().clone()), GROUP, job.get_job_id());
        }
        either!(channel, channel => channel.on_new_template(template.clone(), reward()).unwrap());
        let message = match channel {
            Channel::Extended(channel) => Mining::NewExtendedMiningJob(job_of!(channel).get_job_message().clone()),
            Channel::Standard(channel) => Mining::NewMiningJob(job_of!(channel).get_job_message().clone()),
        };
        (message, CHANNEL, either!(channel, channel => job_of!(channel).get_job_id()))
    }

    pub fn set_target(&mut self, target: Target) {
        either!(self.channel.as_mut().unwrap(), channel => channel.set_target(target).unwrap());
        self.send(Mining::SetTarget(SetTargetOwned {
            channel_id: CHANNEL,
            maximum_target: target.to_le_bytes().into(),
        }));
    }

    pub fn change_prefix(&mut self) {
        let channel = self.channel.as_mut().unwrap();
        let prefix = match channel {
            Channel::Extended(_) => self.prefixes.allocate_extended(0).unwrap(),
            Channel::Standard(_) => self.prefixes.allocate_standard().unwrap(),
        };
        let extranonce_prefix = prefix.as_bytes().to_vec().try_into().unwrap();
        either!(channel, channel => channel.set_extranonce_prefix(prefix).unwrap());
        self.send(Mining::SetExtranoncePrefix(SetExtranoncePrefixOwned { channel_id: CHANNEL, extranonce_prefix }));
    }

    fn send_verdict(
        &self,
        sequence_number: u32,
        verdict: Result<ShareValidationResult, ShareValidationError>,
        ledger: &mut Ledger,
    ) {
        let accounting = either!(self.channel.as_ref().unwrap(), channel => channel.get_share_accounting());
        let code = match verdict {
            Ok(result) => {
                let is_block = matches!(result, ShareValidationResult::BlockFound(..));
                ledger.valid.push(Share::default());
                if let ShareValidationResult::BlockFound(hash, ..) = result {
                    ledger.blocks.push(hash.to_string());
                }
                if is_block || accounting.should_acknowledge() {
                    self.send(Mining::SubmitSharesSuccess(SubmitSharesSuccess {
                        channel_id: CHANNEL,
                        last_sequence_number: accounting.get_last_share_sequence_number(),
                        new_submits_accepted_count: accounting.get_last_batch_accepted(),
                        new_shares_sum: accounting.get_last_batch_work_sum(),
                    }));
                }
                return;
            }
            // Only the jobs of the block before are remembered as stale.
            Err(ShareValidationError::Stale(code) | ShareValidationError::InvalidJobId(code)) => {
                ledger.stale += 1;
                code
            }
            Err(error) => {
                ledger.violations.push(format!("{error:?}"));
                ERROR_CODE_SUBMIT_SHARES_INVALID_SHARE
            }
        };
        let error_code = code.try_into().unwrap();
        self.send(Mining::SubmitSharesError(SubmitSharesErrorOwned {
            channel_id: CHANNEL,
            sequence_number,
            error_code,
        }));
    }
}
