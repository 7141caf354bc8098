//! Parses a template member by member, so that its memory is bounded by its size whatever it holds.

use super::payments;
use crate::mining::{pool::json, pow::field};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use std::borrow::Cow;

/// The members that are needed, and small enough to parse as `Value`s.
const SMALL: [&str; 14] = [
    "version",
    "previousblockhash",
    "curtime",
    "bits",
    "target",
    "height",
    "coinbasevalue",
    "coinbaseaux",
    "default_witness_commitment",
    "rules",
    "signet_challenge",
    "noncerange",
    "workid",
    "capabilities",
];
/// These hold names that could be taken for payments.
const UNUSED: [&str; 3] = ["vbavailable", "mutable", "longpollid"];
const NAMED_PAYMENTS: usize = 4;

#[derive(Default)]
pub struct Members {
    pub small: Value,
    pub transactions: Option<Transactions>,
    pub mweb: Option<Vec<u8>>,
    /// The first few members that demand payments to others.
    pub payments: Vec<String>,
}

#[derive(Default)]
pub struct Transactions {
    pub bytes: Vec<u8>,
    pub ids: Vec<[u8; 32]>,
    pub has_witnesses: bool,
}

#[derive(Deserialize)]
struct TemplateReply<'a> {
    #[serde(borrow)]
    result: &'a RawValue,
}

#[derive(Deserialize)]
struct Transaction<'a> {
    #[serde(borrow)]
    data: Cow<'a, str>,
    txid: Option<String>,
    /// With the witness. Nodes from before segwit give only this.
    hash: Option<String>,
}

impl Members {
    /// From the whole answer. `None` if that holds no template.
    pub fn read(answer: &[u8]) -> Option<Result<Self, String>> {
        let TemplateReply { result } = serde_json::from_slice(answer).ok()?;
        let mut members = Self::default();
        let is_object = result.get().starts_with('{');
        is_object.then(|| json::for_each_part(result, |name, value| members.add(name, value)).map(|()| members))
    }

    fn add(&mut self, name: &str, value: &RawValue) -> Result<(), String> {
        let parse = || json::parse(value.get()).map_err(|problem| format!("{name}: {problem}"));
        match name {
            _ if value.get() == "null" || UNUSED.contains(&name) => {}
            "transactions" if value.get().starts_with('[') => {
                let transactions = self.transactions.insert(Transactions::default());
                json::for_each_part(value, |_, transaction| transactions.add(transaction))?;
            }
            "mweb" => self.mweb = Some(field::bytes(&parse()?, "mweb")?),
            _ if SMALL.contains(&name) => self.small[name] = parse()?,
            _ if self.payments.len() < NAMED_PAYMENTS && payments::is_demand(name, value) => {
                self.payments.push(name.into())
            }
            _ => {}
        }
        Ok(())
    }
}

impl Transactions {
    fn add(&mut self, json: &RawValue) -> Result<(), String> {
        let Transaction { data, txid, hash } =
            serde_json::from_str(json.get()).map_err(|_| "a transaction has no data, or an id that is not text")?;
        self.bytes.extend(hex::decode(&*data).map_err(|_| "a transaction is not hex")?);
        self.has_witnesses |= txid.is_some() && hash.is_some() && txid != hash;
        let id = txid.or(hash).ok_or("a transaction has neither txid nor hash")?;
        self.ids.push(reversed(&id.into(), "a txid")?);
        Ok(())
    }
}

/// Nodes print hashes last byte first.
pub fn reversed(value: &Value, name: &str) -> Result<[u8; 32], String> {
    let mut hash = field::array(value, name)?;
    hash.reverse();
    Ok(hash)
}
