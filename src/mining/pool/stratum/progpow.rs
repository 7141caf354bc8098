//! The messages of the ProgPoW dialect, which has no coinbase: a job is a header's hash, a seed and a height.

use crate::mining::{
    algorithm,
    algorithm::progpow::epoch_of,
    pow::{Algorithm, DatasetKey, Dialect, Header, Target, field},
    work::Share,
};
use serde_json::{Value, json};

/// The pool's part of each nonce, from its top. Any more would leave a fast card too few nonces for a job.
pub fn prefix(algorithm: Algorithm, value: &Value) -> Result<Vec<u8>, String> {
    let prefix = if value.is_null() { Vec::new() } else { field::bytes(value, "the nonce's prefix")? };
    let (bytes, most) = (prefix.len(), Header::extranonce(algorithm).len());
    if bytes > most {
        return Err(format!(
            "the nonce's prefix has {bytes} bytes, and {most} is the limit; check that algorithm = \"{algorithm}\" is what it mines"
        ));
    }
    Ok(prefix)
}

/// From `[job_id, header_hash, seed, target, clean, height, bits]`.
///
/// The epoch is the seed's, and not the height's, because a chain may change its rule as Firo did. But some pools send
/// a seed of no epoch.
pub fn header(algorithm: Algorithm, params: &Value) -> Result<Header, String> {
    let (header_hash, epoch) = (field::array(&params[1], "the header's hash")?, epoch_of_seed(params)?);
    let in_hex = || u32::from_str_radix(params[5].as_str()?.strip_prefix("0x")?, 16).ok();
    let height = field::number(&params[5]).or_else(in_hex).ok_or("the height is missing or not a 32-bit number")?;
    let bits = field::word(&params[6], "bits").unwrap_or(0);
    let dataset = epoch
        .map_or_else(|| DatasetKey::at(algorithm, height), |epoch| Ok(DatasetKey::in_epoch(algorithm, height, epoch)));
    Ok(Header::of_progpow(dataset.map_err(|error| error.to_string())?, height, &header_hash).with_bits(bits))
}

pub fn epoch_of_seed(params: &Value) -> Result<Option<u32>, String> {
    Ok(epoch_of(&field::array(&params[2], "the seed")?))
}

/// Whether every nonce gives the same hash for both jobs, under the same prefix.
pub fn is_same_work(one: &Header, other: &Header) -> bool {
    one.algorithm().dialect == Dialect::ProgPow
        && (one.dataset(), one.header_hash()) == (other.dataset(), other.header_hash())
}

/// Most significant digit first, with or without its leading zeros.
pub fn target(value: &Value) -> Result<Target, String> {
    let digits = field::digits(value).ok_or("the target is missing or not text")?;
    match field::array(&json!(format!("{digits:0>64}")), "the target")? {
        bytes if bytes == [0; 32] => Err("the target is zero".into()),
        bytes => Ok(Target::from_be_bytes(bytes)),
    }
}

/// What to tell the user about a job whose seed and height disagree.
pub fn doubt_about(header: &Header) -> Option<String> {
    let (DatasetKey { algorithm, epoch, .. }, height) = (header.dataset(), header.height()? as u32);
    let epoch_by = |algorithm: Algorithm| Some((algorithm.schedule.as_ref()?.epoch_at)(height));
    let expected = epoch_by(algorithm).filter(|&expected| expected != epoch)?;
    let others = algorithm::names_where(|other| other.dialect == Dialect::ProgPow && epoch_by(other) == Some(epoch));
    let advice = if others.is_empty() { others } else { format!(", but it looks like algorithm = {others}") };
    Some(format!(
        "its seed is of epoch {epoch}, where {algorithm} has epoch {expected} at height {height}; following the seed{advice}"
    ))
}

pub fn submit_params(user: &str, share: &Share) -> Value {
    let (header, mix) = (share.header(), share.proof.mix.unwrap_or_default());
    let [header_hash, mix] = [header.header_hash(), &mix].map(|bytes| format!("0x{}", hex::encode(bytes)));
    json!([user, share.work.job.id, format!("0x{:016x}", header.whole_nonce()), header_hash, mix])
}
