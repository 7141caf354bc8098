//! The parameters of Stratum's messages.

use super::progpow;
use crate::mining::{
    algorithm,
    pow::{Algorithm, Coinbase, Dialect, Extranonce, Header, Target, Template, TimeRule, field, swap_words},
    work::Share,
};
use serde_json::{Value, json};

const MAX_EXTRANONCE1_BYTES: usize = 64;
const MAX_EXTRANONCE2_BYTES: usize = 32;
const MAX_JOB_ID_BYTES: usize = 256;
const MAX_BRANCH_LENGTH: usize = 32;

#[derive(Clone, PartialEq)]
pub struct Extranonces {
    first: Vec<u8>,
    second_size: usize,
}

impl Extranonces {
    pub fn read(algorithm: Algorithm, first: &Value, second_size: &Value) -> Result<Self, String> {
        if algorithm.dialect == Dialect::ProgPow {
            let first = progpow::prefix(algorithm, first)?;
            return Ok(Self { second_size: Header::extranonce(algorithm).len() - first.len(), first });
        } else if second_size.is_null() && first.is_string() {
            let theirs = algorithm::names_where(|other| other.dialect == Dialect::ProgPow);
            return Err(format!("it gives no extranonce2 size, as pools for {theirs} do not; check algorithm"));
        }
        let first = if first.is_null() { Vec::new() } else { field::bytes(first, "extranonce1")? };
        let size = field::number(second_size).filter(|&size| size <= MAX_EXTRANONCE2_BYTES);
        let second_size =
            size.ok_or_else(|| format!("the extranonce2 size {second_size} is not from 0 to {MAX_EXTRANONCE2_BYTES}"))?;
        if first.len() > MAX_EXTRANONCE1_BYTES {
            return Err(format!("extranonce1 is over {MAX_EXTRANONCE1_BYTES} bytes long"));
        }
        if algorithm.dialect == Dialect::SolidCoin && first.len() + second_size != Header::extranonce(algorithm).len() {
            return Err(format!(
                "the extranonces do not total 8 bytes; check that algorithm = \"{algorithm}\" is what it mines"
            ));
        }
        Ok(Self { first, second_size })
    }
}

/// A job before the connection's extranonces and version mask are put in.
pub struct Notify {
    pub id: String,
    pub header: Header,
    pub clean: bool,
    /// Only a ProgPoW job has its own.
    pub target: Option<Target>,
    coinbase: Option<Coinbase>,
}

impl Notify {
    pub fn read(algorithm: Algorithm, params: &Value) -> Result<Self, String> {
        let id = params[0].as_str().map(str::to_owned).or_else(|| params[0].as_number().map(ToString::to_string));
        let id = id.filter(|id| id.len() <= MAX_JOB_ID_BYTES).ok_or("the job id is missing or too long")?;
        let is_true = |flag: &Value| flag == true || flag == 1 || flag == "true";
        if algorithm.dialect == Dialect::ProgPow {
            let header = progpow::header(algorithm, params)?;
            let target = (!params[3].is_null() && params[3] != "").then(|| progpow::target(&params[3])).transpose()?;
            return Ok(Self { id, header, clean: is_true(&params[4]), target, coinbase: None });
        } else if algorithm.dialect == Dialect::SolidCoin {
            let header =
                Header::new(algorithm, &field::bytes(&params[1], "the header")?).map_err(|error| error.to_string())?;
            return Ok(Self { id, header, clean: is_true(&params[2]), target: None, coinbase: None });
        }
        let mut previous_block: [u8; 32] = field::array(&params[1], "the previous hash")?;
        swap_words(&mut previous_block);
        let branch = params[4].as_array().filter(|branch| branch.len() <= MAX_BRANCH_LENGTH);
        let branch = branch.ok_or("the merkle branch is missing or too long")?.iter();
        let coinbase = Coinbase {
            before: field::bytes(&params[2], "the coinbase")?,
            size: 0,
            after: field::bytes(&params[3], "the coinbase")?,
            merkle_branch: branch.map(|step| field::array(step, "a merkle step")).collect::<Result<_, _>>()?,
        };
        let header = Header::zeroed(algorithm)
            .with_bytes(Header::PREVIOUS_BLOCK.start, &previous_block)
            .with_version(field::word(&params[5], "the version")?)
            .with_bits(field::word(&params[6], "nbits")?)
            .with_time(field::word(&params[7], "ntime")?.into());
        Ok(Self { id, header, clean: is_true(&params[8]), target: None, coinbase: Some(coinbase) })
    }

    pub fn template(&self, extranonces: &Extranonces, version_mask: u32) -> Template {
        let (first, size) = (&extranonces.first, extranonces.second_size);
        let Some(mut coinbase) = self.coinbase.clone() else {
            let header = self.header.with_bytes(Header::extranonce(self.header.algorithm()).start, first);
            return Template {
                header,
                extranonce: Extranonce::InHeader { size },
                version_mask: 0,
                time_rule: TimeRule::FollowClock,
            };
        };
        coinbase.before.extend(first);
        let extranonce = Extranonce::InCoinbase(Coinbase { size, ..coinbase });
        Template { header: self.header, extranonce, version_mask, time_rule: TimeRule::WhenNeeded { ahead: 0 } }
    }
}

/// What a job that cannot be read is shaped for, as the config would say it.
pub fn other_algorithms(params: &Value) -> Option<String> {
    Some(algorithm::names_where(|other| Notify::read(other, params).is_ok())).filter(|names| !names.is_empty())
}

pub fn submit_params(user: &str, share: &Share) -> Value {
    let (work, header) = (&share.work, &share.work.header);
    if header.algorithm().dialect == Dialect::ProgPow {
        return progpow::submit_params(user, share);
    }
    let time_digits = if header.algorithm().dialect == Dialect::SolidCoin { 16 } else { 8 };
    let time = format!("{:0time_digits$x}", header.time());
    let mut params =
        vec![user.into(), work.job.id.clone(), hex::encode(&work.extranonce), time, format!("{:08x}", share.nonce)];
    if work.job.template.version_mask != 0 {
        params.push(format!("{:08x}", header.version() & work.job.template.version_mask));
    }
    json!(params)
}
