//! What a pool may send.

use crate::mining::{
    pool::{
        ChannelKind::{self, Extended, Standard},
        stratum2::frame::{Message, short_text},
    },
    pow::Target,
};
use binary_sv2::Sv2OptionOwned;
use common_messages_sv2::SetupConnectionSuccess;
use mining_sv2::*;
use parsers_sv2::MiningOwned as Mining;
use std::array;

pub const CHANNEL: u32 = 7;
pub const GROUP: u32 = 3;
pub const TIME: u32 = 1_800_000_000;
pub const VERSION: u32 = 0x2000_0004;

/// It reads differently in any other order.
pub fn counting(first: u8) -> [u8; 32] {
    array::from_fn(|i| first + i as u8)
}

pub fn set_up(flags: u32) -> Message {
    SetupConnectionSuccess { used_version: 2, flags }.into()
}

pub fn opened(kind: ChannelKind, extranonce_size: u16) -> Message {
    let (request_id, channel_id, group_channel_id) = (1, CHANNEL, GROUP);
    let (target, extranonce_prefix) = (Target::one_in(100).to_le_bytes().into(), b"pre".to_vec().try_into().unwrap());
    Message::Mining(match kind {
        Extended => Mining::OpenExtendedMiningChannelSuccess(OpenExtendedMiningChannelSuccessOwned {
            request_id,
            channel_id,
            target,
            extranonce_size,
            extranonce_prefix,
            group_channel_id,
        }),
        Standard => Mining::OpenStandardMiningChannelSuccess(OpenStandardMiningChannelSuccessOwned {
            request_id,
            channel_id,
            target,
            extranonce_prefix,
            group_channel_id,
        }),
    })
}

pub fn extended_job(channel_id: u32, job_id: u32, min_ntime: Option<u32>) -> NewExtendedMiningJobOwned {
    NewExtendedMiningJobOwned {
        channel_id,
        job_id,
        min_ntime: Sv2OptionOwned::new(min_ntime),
        version: VERSION,
        version_rolling_allowed: true,
        merkle_path: vec![counting(64).into()].try_into().unwrap(),
        coinbase_tx_prefix: format!("{job_id}<").into_bytes().try_into().unwrap(),
        coinbase_tx_suffix: b">".to_vec().try_into().unwrap(),
    }
}

pub fn job(to: u32, id: u32, min_ntime: Option<u32>) -> Message {
    Message::Mining(Mining::NewExtendedMiningJob(extended_job(to, id, min_ntime)))
}

pub fn standard_job(job_id: u32) -> Message {
    let (min_ntime, merkle_root) = (Sv2OptionOwned::new(None), counting(128).into());
    let job = NewMiningJobOwned { channel_id: CHANNEL, job_id, min_ntime, version: VERSION, merkle_root };
    Message::Mining(Mining::NewMiningJob(job))
}

pub fn block(channel_id: u32, job_id: u32) -> Message {
    let (prev_hash, nbits) = (counting(job_id as u8).into(), 0x1903_a30c);
    let tip = SetNewPrevHashOwned { channel_id, job_id, prev_hash, min_ntime: TIME, nbits };
    Message::Mining(Mining::SetNewPrevHash(tip))
}

pub fn target(target: Target) -> Message {
    let maximum_target = target.to_le_bytes().into();
    Message::Mining(Mining::SetTarget(SetTargetOwned { channel_id: CHANNEL, maximum_target }))
}

pub fn prefix(bytes: &[u8]) -> Message {
    let extranonce_prefix = bytes.to_vec().try_into().unwrap();
    Message::Mining(Mining::SetExtranoncePrefix(SetExtranoncePrefixOwned { channel_id: CHANNEL, extranonce_prefix }))
}

pub fn group(group_channel_id: u32, members: &[u32]) -> Message {
    let channel_ids = members.to_vec().try_into().unwrap();
    Message::Mining(Mining::SetGroupChannel(SetGroupChannelOwned { group_channel_id, channel_ids }))
}

pub fn confirmation(last_sequence_number: u32, new_submits_accepted_count: u32) -> Message {
    let (channel_id, new_shares_sum) = (CHANNEL, 0);
    let batch = SubmitSharesSuccess { channel_id, last_sequence_number, new_submits_accepted_count, new_shares_sum };
    Message::Mining(Mining::SubmitSharesSuccess(batch))
}

pub fn refusal(sequence_number: u32, code: &str) -> Message {
    let refusal = SubmitSharesErrorOwned { channel_id: CHANNEL, sequence_number, error_code: short_text(code) };
    Message::Mining(Mining::SubmitSharesError(refusal))
}
