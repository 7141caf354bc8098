//! The three searches, for vectors of any width.

use crate::{
    mining::{
        algorithm::{rshash::cpu as rshash, scrypt::cpu as scrypt, sha256d::cpu as sha256d},
        pow::Algorithm,
        search::Scan,
    },
    simd::vector::Vector,
};

/// Everything below is inlined, and so takes on the caller's instruction set. A closure would not.
#[inline(always)]
pub fn search<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(
    scan: &Scan,
    scrypt_tables: &mut Vec<scrypt::Block>,
) -> Vec<u32> {
    let mut finds = match scan.header.algorithm() {
        Algorithm::Rshash => rshash::search::<U32, U64, OLDER_CORE>(scan),
        Algorithm::Sha256d => sha256d::search::<U32>(scan),
        Algorithm::Scrypt => scrypt::search::<U32>(scan, scrypt_tables),
    };
    // The last batch of lanes may reach past the scan's end.
    finds.retain(|nonce| nonce.wrapping_sub(scan.first_nonce) < scan.count);
    finds.sort_unstable();
    finds
}
