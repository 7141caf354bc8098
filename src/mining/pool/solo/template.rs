//! From a node's block template to work, and from a solved header to the whole block.

use super::{
    chain_rules,
    members::{Members, reversed},
};
use crate::mining::{
    algorithm,
    pool::{Failure, Fetched, Reply, rpc},
    pow::{Algorithm, Coinbase, Extranonce, Header, Target, Template, TimeRule, field, sha256d},
};
use bitcoin::{
    Amount, ScriptBuf, Transaction, TxIn, TxOut, VarInt, Witness,
    absolute::LockTime,
    consensus,
    script::{Builder, PushBytesBuf},
    transaction::Version,
};
use serde_json::Value;

const EXTRANONCE_BYTES: usize = 8;
const MAX_COINBASE_SCRIPT_BYTES: usize = 100;

/// What the coinbase pays to, and the tag that it carries.
#[derive(Clone)]
pub struct Payee {
    pub script: ScriptBuf,
    pub tag: String,
}

pub struct BlockTemplate {
    pub work_id: Option<String>,
    pub takes_proposals: bool,
    /// The coinbase's script, up to the extranonce.
    script_start: Builder,
    /// The payout, and the witness commitment if there is one.
    outputs: Vec<TxOut>,
    transaction_count: usize,
    /// Everything after the coinbase, as the node encoded it.
    after_coinbase: Vec<u8>,
}

/// From the node's answer to `getblocktemplate`.
pub fn read(reply: Reply<Vec<u8>>, algorithm: Algorithm, payee: &Payee) -> Result<Fetched<BlockTemplate>, Failure> {
    let malformed = |problem| Failure::Broken(format!("its template is malformed: {problem}"));
    let Some(members) = Members::read(&reply.body).filter(|_| reply.status.is_success()) else {
        return Err(explain(&reply.parse()?));
    };
    let members = members.map_err(malformed)?;
    let cannot_be_mined = |problem| Failure::Refused(format!("its chain cannot be mined: {problem}"));
    chain_rules::check(&members.small).map_err(cannot_be_mined)?;
    if !members.payments.is_empty() {
        let names = members.payments.join(", ");
        return Err(cannot_be_mined(format!("it demands payments to others ({names}), which reaperd does not make")));
    }
    build(members, algorithm, payee)
        .map_err(|problem| Failure::Broken(format!("its template cannot be used: {problem}")))
}

fn explain(reply: &Reply) -> Failure {
    match reply.body.error() {
        Some(error) if error.is_unknown_method() => {
            Failure::Refused("it lacks getblocktemplate, which solo mining needs".into())
        }
        Some(error) if rpc::mentions(&error.message, &["mweb"]) => Failure::Refused(format!(
            "it is a Litecoin node, so set algorithm = {}; it answered: {}",
            algorithm::names_where(|other| other.template_rules.contains(&"mweb")),
            error.message
        )),
        Some(error) => Failure::Broken(format!("it answered: {}", error.message)),
        None => Failure::Broken(format!("its answer (HTTP {}) holds no template", reply.status)),
    }
}

fn build(members: Members, algorithm: Algorithm, payee: &Payee) -> Result<Fetched<BlockTemplate>, String> {
    let Members { small: json, transactions, mweb, .. } = members;
    let whole = |name: &str| json[name].as_u64().ok_or_else(|| format!("{name} is missing or not a whole number"));
    let word = |name: &str| u32::try_from(whole(name)?).map_err(|_| format!("{name} is too large"));
    let transactions = transactions.ok_or("transactions is missing")?;

    let mut outputs =
        vec![TxOut { value: Amount::from_sat(whole("coinbasevalue")?), script_pubkey: payee.script.clone() }];
    // Nodes offer a commitment before segwit is active too, and then refuse the witness that goes with it.
    let needs_commitment = transactions.has_witnesses || chain_rules::is_active(&json, "signet");
    let commitment = &json["default_witness_commitment"];
    if needs_commitment || (chain_rules::is_active(&json, "segwit") && !commitment.is_null()) {
        let script_pubkey = field::bytes(commitment, "default_witness_commitment")?.into();
        outputs.push(TxOut { value: Amount::ZERO, script_pubkey });
    }
    let mut after_coinbase = transactions.bytes;
    if let Some(extension) = mweb {
        after_coinbase.push(1);
        after_coinbase.extend(extension);
    }
    let block = BlockTemplate {
        work_id: json["workid"].as_str().map(str::to_owned),
        takes_proposals: json["capabilities"].as_array().is_some_and(|list| list.contains(&"proposal".into())),
        script_start: script_start(word("height")?, &json["coinbaseaux"], &payee.tag)?,
        outputs,
        transaction_count: 1 + transactions.ids.len(),
        after_coinbase,
    };

    let header = Header::zeroed(algorithm)
        .with_version(word("version")?)
        .with_previous_block(&reversed(&json["previousblockhash"], "previousblockhash")?)
        .with_time(word("curtime")?.into())
        .with_bits(field::word(&json["bits"], "bits")?);
    let extranonce = Extranonce::InCoinbase(block.split_coinbase(merkle_branch(transactions.ids)));
    let target = json.get("target").map(|target| field::array(target, "target")).transpose()?;
    // A hash above the header's own target is no block, whatever `target` allows.
    let network = header.network_target();
    Ok(Fetched {
        template: Template { header, extranonce, version_mask: 0, time_rule: TimeRule::Fixed },
        target: target.map_or(network, |target| network.min(Target::from_be_bytes(target))),
        expires: None,
        extra: block,
    })
}

/// BIP 34 puts the height first. BIP 22 asks for the values of `coinbaseaux`.
fn script_start(height: u32, aux: &Value, tag: &str) -> Result<Builder, String> {
    let with_tag = if tag.is_empty() { "" } else { " with coinbase_tag" };
    let too_long =
        || format!("coinbaseaux does not fit{with_tag} into a coinbase of {MAX_COINBASE_SCRIPT_BYTES} bytes");
    let mut script = Builder::new().push_int(height.into());
    for value in aux.as_object().into_iter().flat_map(|aux| aux.values()).filter(|value| *value != "") {
        script =
            script.push_slice(PushBytesBuf::try_from(field::bytes(value, "coinbaseaux")?).map_err(|_| too_long())?);
    }
    if !tag.is_empty() {
        script = script.push_slice(PushBytesBuf::try_from(tag.as_bytes().to_vec()).map_err(|_| too_long())?);
    }
    // This keeps rigs and tasks apart that pay the same address.
    script = script.push_slice(fastrand::u64(..).to_le_bytes());
    if script.len() + 1 + EXTRANONCE_BYTES > MAX_COINBASE_SCRIPT_BYTES { Err(too_long()) } else { Ok(script) }
}

impl BlockTemplate {
    /// Without its witness, as it is hashed.
    fn coinbase(&self, extranonce: [u8; EXTRANONCE_BYTES]) -> Transaction {
        let script_sig = self.script_start.clone().push_slice(extranonce).into_script();
        let input = vec![TxIn { script_sig, ..TxIn::default() }];
        Transaction { version: Version::ONE, lock_time: LockTime::ZERO, input, output: self.outputs.clone() }
    }

    fn split_coinbase(&self, merkle_branch: Vec<[u8; 32]>) -> Coinbase {
        let [zeros, ones] = [0, 1].map(|byte| consensus::serialize(&self.coinbase([byte; EXTRANONCE_BYTES])));
        let at = zeros.iter().zip(&ones).take_while(|(a, b)| a == b).count();
        let (before, after) = (zeros[..at].to_vec(), zeros[at + EXTRANONCE_BYTES..].to_vec());
        Coinbase { before, size: EXTRANONCE_BYTES, after, merkle_branch }
    }

    pub fn assemble(&self, header: &Header, extranonce: &[u8]) -> Vec<u8> {
        let mut coinbase = self.coinbase(extranonce.try_into().unwrap_or_default());
        if self.outputs.len() > 1 {
            // The node's commitment assumes this reserved value.
            coinbase.input[0].witness = Witness::from_slice(&[[0; 32]]);
        }
        let count = consensus::serialize(&VarInt::from(self.transaction_count));
        [header.bytes(), &count, &consensus::serialize(&coinbase), &self.after_coinbase].concat()
    }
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
    use crate::testing::{SHA256D, seeded};
    use bitcoin::Block;
    use proptest::prelude::*;
    use serde_json::json;

    fn read_template(changes: Value) -> Result<Fetched<BlockTemplate>, String> {
        let mut template = json!({
            "version": 0x2000_0000, "previousblockhash": format!("{:064x}", 7), "curtime": 5, "bits": "207fffff",
            "height": 17, "coinbasevalue": 50, "transactions": [],
        });
        template.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let body = json!({"result": template, "error": null}).to_string().into_bytes();
        let reply = Reply { status: Default::default(), headers: Default::default(), body };
        read(reply, SHA256D, &Payee { script: vec![0x51].into(), tag: String::new() })
            .map_err(|failure| failure.to_string())
    }

    fn block_of(changes: Value, variant: u64) -> Block {
        let work = read_template(changes).unwrap();
        let (header, extranonce) = work.template.build(variant, 5);
        consensus::deserialize(&work.extra.assemble(&header, &extranonce)).unwrap()
    }

    #[test]
    fn the_witness_waits_for_segwit() {
        let commitment = format!("6a24aa21a9ed{:064x}", 1);
        for (rules, has_witness) in [(json!(["csv"]), false), (json!(["segwit"]), true), (json!(["!segwit"]), true)] {
            let coinbase =
                block_of(json!({"rules": rules, "default_witness_commitment": commitment}), 0).txdata.remove(0);
            assert_eq!(
                (coinbase.input[0].witness.len(), coinbase.output.len()),
                if has_witness { (1, 2) } else { (0, 1) }
            );
        }
    }

    #[test]
    fn what_is_missing_or_cannot_be_done_is_named() {
        let with_witness = json!([{"data": "00", "txid": format!("{:064x}", 1), "hash": format!("{:064x}", 2)}]);
        for (changes, named) in [
            (json!({"coinbasevalue": null, "coinbasetxn": {"data": "00"}}), "coinbasevalue is missing"),
            (json!({"height": null}), "height is missing"),
            (json!({"transactions": null}), "transactions is missing"),
            (json!({"transactions": [{"data": "00"}]}), "a transaction has neither txid nor hash"),
            (json!({"transactions": with_witness}), "default_witness_commitment is missing"),
            (json!({"rules": ["!signet"], "signet_challenge": "51"}), "default_witness_commitment is missing"),
            (json!({"rules": ["!future"]}), "it demands the rule \"future\""),
            (json!({"noncerange": "000000000000ffff"}), "noncerange"),
            (json!({"coinbaseaux": {"flags": "00".repeat(80)}}), "coinbaseaux does not fit"),
            (json!({"founder": {"amount": 1}, "payee": "a"}), "payments to others (founder, payee)"),
        ] {
            let problem = read_template(changes).err().unwrap();
            assert!(problem.contains(named), "{problem}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_template_gives_a_block_that_the_bitcoin_crate_accepts(
            count in 0..40u32, height in 17..5_000_000u32, variant: u32, aux in prop::collection::vec(any::<u8>(), 1..70)
        ) {
            let transactions = (0..count).map(|i| {
                let lock_time = LockTime::from_consensus(i);
                let transaction = Transaction { version: Version::TWO, lock_time, input: vec![TxIn::default()], output: vec![] };
                json!({"data": consensus::encode::serialize_hex(&transaction), "txid": transaction.compute_txid().to_string()})
            });
            let aux_values = json!({"flags": "", "mark": hex::encode(&aux)});
            let changes = json!({"height": height, "transactions": Vec::from_iter(transactions), "coinbaseaux": aux_values});
            let block = block_of(changes, variant.into());
            prop_assert_eq!(read_template(json!({"height": height})).unwrap().template.height(), Some(height.into()));
            prop_assert!(block.check_merkle_root() && block.txdata[0].is_coinbase());
            prop_assert_eq!(block.bip34_block_height().unwrap(), u64::from(height));
            prop_assert_eq!(block.header.prev_blockhash.to_string(), format!("{:064x}", 7));
            prop_assert_eq!(&block.txdata[0].output, &[TxOut { value: Amount::from_sat(50), script_pubkey: vec![0x51].into() }]);
            let script = block.txdata[0].input[0].script_sig.as_bytes();
            prop_assert!(script.len() <= 100 && script.windows(aux.len()).any(|part| part == aux));
        }
    }
}
