//! Notices that a template demands payments to others.
//!
//! There is no standard for that. Each chain has its own names, and some count the payments in
//! `coinbasevalue` while others add them to it. Paying by guess would burn coins or spoil the block, so
//! such a chain is refused.

use crate::mining::pool::{json, rpc};
use bitcoin::{Address, Amount, Script, Transaction, base58, consensus::encode::deserialize_hex};
use serde_json::value::RawValue;

/// Parts of the names that chains give to payments.
const SIGNS: [&str; 14] = [
    "pay",
    "amount",
    "script",
    "address",
    "output",
    "txout",
    "node",
    "superblock",
    "fund",
    "found",
    "dev",
    "charity",
    "treasury",
    "vote",
];
const MAX_DEPTH: usize = 6;
const MAX_PAYEE: usize = 200;

/// For a member of the template that no BIP defines, or for `coinbasetxn`.
pub fn is_demand(name: &str, value: &RawValue) -> bool {
    holds_payment(name, value, false, MAX_DEPTH)
}

/// Flags, zeros and empty values demand nothing: chains send them before their payments begin.
fn holds_payment(name: &str, value: &RawValue, is_suspect: bool, depth: usize) -> bool {
    let (text, is_suspect) = (value.get(), || is_suspect || (!name.is_empty() && rpc::mentions(name, &SIGNS)));
    match text.as_bytes().first() {
        Some(b'{' | b'[') if depth > 0 => {
            let is_suspect = is_suspect();
            let visit = |name: &str, part: &RawValue| {
                if holds_payment(name, part, is_suspect, depth - 1) { Err(()) } else { Ok(()) }
            };
            json::for_each_part(value, visit).is_err()
        }
        Some(b'"') => match text.trim_matches('"') {
            "" | "0" => false,
            words => is_suspect() || is_payee(words) || (name == "data" && pays_several(words)),
        },
        Some(b'0'..=b'9') => text.parse() != Ok(0.0) && is_suspect(),
        _ => false,
    }
}

/// An address or an output script, under any name.
fn is_payee(text: &str) -> bool {
    let is_script = |bytes: Vec<u8>| {
        let script = Script::from_bytes(&bytes);
        script.is_p2pkh() || script.is_p2sh() || script.is_p2pk() || script.is_p2wpkh() || script.is_p2wsh()
    };
    text.len() <= MAX_PAYEE
        && (base58::decode_check(text).is_ok()
            || text.parse::<Address<_>>().is_ok()
            || hex::decode(text).is_ok_and(is_script))
}

/// Whether a coinbase from the node has more than one paying output.
fn pays_several(hex: &str) -> bool {
    let paid = |coinbase: Transaction| coinbase.output.iter().filter(|output| output.value > Amount::ZERO).count();
    deserialize_hex(hex).is_ok_and(|coinbase| paid(coinbase) > 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use bitcoin::{TxIn, TxOut, absolute::LockTime, consensus::encode::serialize_hex, transaction::Version};
    use serde_json::{Value, json, value::to_raw_value};

    fn coinbase(payees: usize) -> Value {
        let output = vec![TxOut { value: Amount::ONE_BTC, script_pubkey: vec![0x51].into() }; payees];
        let input = vec![TxIn::default()];
        json!({"data": serialize_hex(&Transaction { version: Version::ONE, lock_time: LockTime::ZERO, input, output })})
    }

    #[test]
    fn a_demand_is_noticed_in_any_form_and_an_empty_one_is_not() {
        let demands = json!({
            "masternode": {"script": "51", "amount": 5}, "superblock": [{"payee": "a", "amount": 5}],
            "payee": "a", "payee_amount": 5, "founder": {"share": 0.5}, "CommunityAutonomousAddress": "a",
            "coinbasedevreward": {"value": 5}, "coinbase_payload": "0200", "coinbasetxn": coinbase(2),
            "extra": {"minerfund": {"minimumvalue": 5}}, "tithe": [["1BitcoinEaterAddressDontSendf59kuE", 5]],
            "levy": {"to": format!("76a914{}88ac", "00".repeat(20))},
        });
        let harmless = json!({
            "masternode": [], "znode": {}, "founder": {"payee": "", "amount": 0}, "payee": "", "payee_amount": 0,
            "masternode_payments_started": true, "coinbase_payload": "", "coinbasetxn": coinbase(1),
            "difficulty": 1.5, "pow_algo": "scrypt", "sizelimit": 1_000_000, "mintime": 5, "padding": [{"": 7}],
        });
        for (template, expected) in [(demands, true), (harmless, false)] {
            for (name, value) in template.as_object().unwrap() {
                assert_eq!(is_demand(name, &to_raw_value(value).unwrap()), expected, "{name}");
            }
        }
    }
}
