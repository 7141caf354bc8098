//! Made-up block templates, as a node's template provider would send them.

use super::wire::unix_time;
use crate::support::hashing::sha256d;
use bitcoin::{Amount, Block, CompactTarget, ScriptBuf, Target, Transaction, TxOut, block, consensus, hashes::Hash};
use template_distribution_sv2::{NewTemplateOwned, SetNewPrevHashOwned, SubmitSolutionOwned};

pub const HARD_BITS: u32 = 0x1903_a30c;
/// Every share is a block.
pub const EASY_BITS: u32 = 0x207f_ffff;
const REWARD: u64 = 625_000_000;

pub struct Chain {
    pub height: u32,
    /// The future template that `tip` started.
    pub first_template: NewTemplateOwned,
    pub tip: SetNewPrevHashOwned,
    last_id: u64,
}

pub fn reward() -> Vec<TxOut> {
    vec![TxOut { value: Amount::from_sat(REWARD), script_pubkey: ScriptBuf::from(vec![0x51]) }]
}

/// None of its hashes reads the same in another order of bytes or words.
fn merkle_path(template_id: u64) -> [[u8; 32]; 3] {
    [1, 2, 3].map(|step| sha256d(format!("{template_id} {step}").as_bytes()))
}

fn template(template_id: u64, height: u32, future_template: bool) -> NewTemplateOwned {
    NewTemplateOwned {
        template_id,
        future_template,
        version: 0x2000_0004,
        coinbase_tx_version: 2,
        coinbase_prefix: [&[3], &height.to_le_bytes()[..3]].concat().try_into().unwrap(),
        coinbase_tx_input_sequence: u32::MAX,
        coinbase_tx_value_remaining: REWARD,
        coinbase_tx_outputs_count: 0,
        coinbase_tx_outputs: Vec::new().try_into().unwrap(),
        coinbase_tx_locktime: 0,
        merkle_path: Vec::from(merkle_path(template_id).map(Into::into)).try_into().unwrap(),
    }
}

impl Chain {
    pub fn new() -> Self {
        Self::at(800_000, 1, HARD_BITS)
    }

    fn at(height: u32, template_id: u64, n_bits: u32) -> Self {
        let tip = SetNewPrevHashOwned {
            template_id,
            prev_hash: sha256d(&height.to_le_bytes()).into(),
            header_timestamp: unix_time(),
            n_bits,
            target: Target::from_compact(CompactTarget::from_consensus(n_bits)).to_le_bytes().into(),
        };
        Self { height, first_template: template(template_id, height, true), tip, last_id: template_id }
    }

    pub fn advance(&mut self, n_bits: u32) {
        *self = Self::at(self.height + 1, self.last_id + 1, n_bits);
    }

    /// Another template for the same block.
    pub fn update(&mut self) -> NewTemplateOwned {
        self.last_id += 1;
        template(self.last_id, self.height, false)
    }

    /// Checks what a node would check of the header and the coinbase.
    pub fn verify(&self, solution: &SubmitSolutionOwned) -> block::BlockHash {
        let coinbase: Transaction = consensus::deserialize(solution.coinbase_tx.as_bytes()).unwrap();
        let leaf = coinbase.compute_txid().to_byte_array();
        let root = merkle_path(solution.template_id).iter().fold(leaf, |hash, step| sha256d(&[hash, *step].concat()));
        let header = block::Header {
            version: block::Version::from_consensus(solution.version as i32),
            prev_blockhash: Hash::from_byte_array(self.tip.prev_hash.to_array()),
            merkle_root: Hash::from_byte_array(root),
            time: solution.header_timestamp,
            bits: CompactTarget::from_consensus(self.tip.n_bits),
            nonce: solution.header_nonce,
        };
        assert_eq!(Block { header, txdata: vec![coinbase] }.bip34_block_height(), Ok(self.height.into()));
        header.validate_pow(header.target()).unwrap()
    }
}
