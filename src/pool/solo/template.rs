//! From a node's block template to work, and from a solved header to the whole block.

use crate::{
    pool::{poller::Fetched, rpc},
    pow::{Algorithm, Header, Target, sha256d},
    work::{Coinbase, Extranonce, Template, TimeRule},
};
use bitcoin::{
    Amount, ScriptBuf, Transaction, TxIn, TxOut, VarInt, Witness, absolute::LockTime, consensus, script::Builder,
    transaction::Version,
};
use serde_json::Value;
use std::sync::LazyLock;

const EXTRANONCE_BYTES: usize = 8;
/// Rules that a node marks with "!" change how a block is built, so a miner must know them.
const KNOWN_RULES: [&str; 4] = ["segwit", "mweb", "csv", "taproot"];

/// Keeps rigs apart that pay the same address.
static SALT: LazyLock<[u8; 8]> = LazyLock::new(|| fastrand::u64(..).to_le_bytes());

pub struct BlockTemplate {
    height: u32,
    /// The payout, and the witness commitment if there is one.
    outputs: Vec<TxOut>,
    transaction_count: usize,
    /// Everything after the coinbase, as the node encoded it.
    rest: Vec<u8>,
}

impl BlockTemplate {
    pub fn read(json: &Value, algorithm: Algorithm, payout: &ScriptBuf) -> Result<(Self, Fetched), String> {
        let list = |name: &str| json[name].as_array().map_or(&[][..], Vec::as_slice);
        let mut demands = list("rules").iter().filter_map(|rule| rule.as_str()?.strip_prefix('!'));
        if let Some(rule) = demands.find(|rule| !KNOWN_RULES.contains(rule)) {
            return Err(format!("it demands the rule \"{rule}\", which reaperd does not know"));
        }
        let whole = |name: &str| json[name].as_u64().ok_or_else(|| format!("{name} is missing or not a whole number"));
        let word = |name: &str| u32::try_from(whole(name)?).map_err(|_| format!("{name} is too large"));

        let mut outputs =
            vec![TxOut { value: Amount::from_sat(whole("coinbasevalue")?), script_pubkey: payout.clone() }];
        if let Some(commitment) = json.get("default_witness_commitment") {
            outputs.push(TxOut {
                value: Amount::ZERO,
                script_pubkey: rpc::bytes(commitment, "the witness commitment")?.into(),
            });
        }
        let (mut rest, mut ids) = (Vec::new(), Vec::new());
        for transaction in json["transactions"].as_array().ok_or("transactions is missing")? {
            rest.extend(rpc::bytes(&transaction["data"], "a transaction")?);
            ids.push(reversed(transaction.get("txid").unwrap_or(&transaction["hash"]), "a txid")?);
        }
        if let Some(extension) = json.get("mweb") {
            rest.push(1);
            rest.extend(rpc::bytes(extension, "mweb")?);
        }
        let block = Self { height: word("height")?, outputs, transaction_count: 1 + ids.len(), rest };

        let header = Header::zeroed(algorithm)
            .with_version(word("version")?)
            .with_bytes(Header::PREVIOUS_BLOCK.start, &reversed(&json["previousblockhash"], "previousblockhash")?)
            .with_time(word("curtime")?.into())
            .with_bits(rpc::word(&json["bits"], "bits")?);
        let extranonce = Extranonce::InCoinbase(block.split_coinbase(merkle_branch(ids)));
        let target = json.get("target").map(|target| rpc::array(target, "target")).transpose()?;
        let work = Fetched {
            template: Template { header, extranonce, version_mask: 0, time_rule: TimeRule::Fixed },
            target: target.map_or(header.network_target(), Target::from_be_bytes),
            expires: None,
        };
        Ok((block, work))
    }

    /// Without its witness, as it is hashed. BIP 34 puts the height first.
    fn coinbase(&self, extranonce: [u8; EXTRANONCE_BYTES]) -> Transaction {
        let script_sig =
            Builder::new().push_int(self.height.into()).push_slice(*SALT).push_slice(extranonce).into_script();
        let input = vec![TxIn { script_sig, ..TxIn::default() }];
        Transaction { version: Version::ONE, lock_time: LockTime::ZERO, input, output: self.outputs.clone() }
    }

    fn split_coinbase(&self, merkle_branch: Vec<[u8; 32]>) -> Coinbase {
        let [zeros, ones] = [0, 1].map(|byte| consensus::serialize(&self.coinbase([byte; EXTRANONCE_BYTES])));
        let at = zeros.iter().zip(&ones).take_while(|(a, b)| a == b).count();
        Coinbase {
            before: zeros[..at].to_vec(),
            size: EXTRANONCE_BYTES,
            after: zeros[at + EXTRANONCE_BYTES..].to_vec(),
            merkle_branch,
        }
    }

    pub fn assemble(&self, header: &Header, extranonce: &[u8]) -> Vec<u8> {
        let mut coinbase = self.coinbase(extranonce.try_into().unwrap_or_default());
        if self.outputs.len() > 1 {
            // The node's commitment assumes this reserved value.
            coinbase.input[0].witness = Witness::from_slice(&[[0; 32]]);
        }
        let count = consensus::serialize(&VarInt::from(self.transaction_count));
        [header.bytes(), &count, &consensus::serialize(&coinbase), &self.rest].concat()
    }
}

/// Nodes print hashes last byte first.
fn reversed(value: &Value, name: &str) -> Result<[u8; 32], String> {
    let mut hash = rpc::array(value, name)?;
    hash.reverse();
    Ok(hash)
}

/// The coinbase's sibling at each level of the tree, from the ids of the other transactions.
fn merkle_branch(mut level: Vec<[u8; 32]>) -> Vec<[u8; 32]> {
    let mut branch = Vec::new();
    while let Some((sibling, others)) = level.split_first() {
        branch.push(*sibling);
        level = others.chunks(2).map(|pair| sha256d([pair[0], pair[pair.len() - 1]].as_flattened())).collect();
    }
    branch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use bitcoin::Block;
    use proptest::prelude::*;
    use serde_json::json;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_template_gives_a_block_that_the_bitcoin_crate_accepts(count in 0..40u32, height in 17..5_000_000u32, variant: u32) {
            let transactions = (0..count).map(|i| {
                let lock_time = LockTime::from_consensus(i);
                let transaction = Transaction { version: Version::TWO, lock_time, input: vec![TxIn::default()], output: vec![] };
                json!({"data": consensus::encode::serialize_hex(&transaction), "txid": transaction.compute_txid().to_string()})
            });
            let template = json!({
                "version": 0x2000_0000, "previousblockhash": format!("{:064x}", 7), "curtime": 5, "bits": "207fffff",
                "height": height, "coinbasevalue": 50, "transactions": Vec::from_iter(transactions),
            });
            let payout = ScriptBuf::from(vec![0x51]);
            let (block, work) = BlockTemplate::read(&template, Algorithm::Sha256d, &payout).unwrap();
            let (header, extranonce) = work.template.build(variant.into(), 5);

            let block: Block = consensus::deserialize(&block.assemble(&header, &extranonce)).unwrap();
            prop_assert!(block.check_merkle_root() && block.txdata[0].is_coinbase());
            prop_assert_eq!(block.bip34_block_height().unwrap(), u64::from(height));
            prop_assert_eq!(block.header.prev_blockhash.to_string(), format!("{:064x}", 7));
            prop_assert_eq!(&block.txdata[0].output, &[TxOut { value: Amount::from_sat(50), script_pubkey: payout }]);
        }
    }
}
