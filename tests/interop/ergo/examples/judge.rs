//! Hashes Ergo headers with its makers' code. For each line `HEIGHT TIMESTAMP NONCE`, with the nonce in hex, it prints
//! the header's message and its hash in hex.

use ergo_chain_types::{AutolykosSolution, BlockId, Digest, Header, Votes, blake2b256_hash};
use ergo_nipopow::NipopowAlgos;
use std::{error::Error, io};

fn main() -> Result<(), Box<dyn Error>> {
    for line in io::stdin().lines() {
        let line = line?;
        let [height, timestamp, nonce] = Vec::from_iter(line.split(' '))[..] else { Err("a line has three words")? };
        let nonce = u64::from_str_radix(nonce, 16)?.to_be_bytes().into();
        let header = Header {
            version: 2,
            id: BlockId(Digest::zero()),
            parent_id: BlockId(Digest::zero()),
            ad_proofs_root: Digest::zero(),
            state_root: Digest::zero(),
            transaction_root: Digest::zero(),
            timestamp: timestamp.parse()?,
            n_bits: 0,
            height: height.parse()?,
            extension_root: Digest::zero(),
            autolykos_solution: AutolykosSolution {
                miner_pk: Box::default(),
                pow_onetime_pk: None,
                nonce,
                pow_distance: None,
            },
            votes: Votes([0; 3]),
        };
        let message = blake2b256_hash(&header.serialize_without_pow()?);
        let hash = NipopowAlgos::default().pow_scheme.pow_hit(&header).map_err(|error| format!("{error:?}"))?;
        println!("{message} {hash:064x}");
    }
    Ok(())
}
