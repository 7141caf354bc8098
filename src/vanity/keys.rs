//! Making private keys, and leaving no copy of them behind.
//!
//! The library's `SecretKey` is copied freely, so it may live only on the stack, inside [`with_stack_wiped`]. Whatever
//! holds a key on the heap is `Zeroizing`, and never grows.

use anyhow::{Context, Result};
use bitcoin::secp256k1::{All, PublicKey, Scalar, Secp256k1, SecretKey};
use nix::sys::resource::{Resource::RLIMIT_CORE, getrlimit, setrlimit};
use std::{io, sync::LazyLock};
use zeroize::Zeroize;

/// Deeper than any call that handles a key.
const STACK_BYTES: usize = 64 << 10;
/// A cube root of 1 modulo the curve's order. Multiplying a key by it leaves its point's y as it is.
const LAMBDA: [u128; 2] = [0x5363ad4cc05c30e0a5261c028812645a, 0x122e22ea20816678df02967c1b23bd72];

pub static CURVE: LazyLock<Secp256k1<All>> = LazyLock::new(Secp256k1::new);

pub fn scalar([high, low]: [u128; 2]) -> Result<Scalar> {
    Ok(Scalar::from_be_bytes(bytemuck::cast([high.to_be_bytes(), low.to_be_bytes()]))?)
}

/// For the points of tables and tests, which hide nothing.
pub fn small_key(number: u128) -> Result<SecretKey> {
    Ok(SecretKey::from_slice(&scalar([0, number])?.to_be_bytes())?)
}

/// The only source of keys: 256 bits from the operating system.
pub fn fresh_key() -> Result<SecretKey> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).context("the operating system gives no random numbers")?;
    // Chance does this once in 2^127 draws.
    SecretKey::from_slice(&bytes).context("the operating system's random numbers are broken")
}

/// The key times the `root`-th power of lambda.
pub fn endomorphism_key(key: SecretKey, root: u32) -> Result<SecretKey> {
    (0..root).try_fold(key, |key, _| Ok(key.mul_tweak(&scalar(LAMBDA)?)?))
}

pub fn endomorphism_point(point: PublicKey, root: u32) -> Result<PublicKey> {
    (0..root).try_fold(point, |point, _| Ok(point.mul_tweak(&CURVE, &scalar(LAMBDA)?)?))
}

/// Runs `work`, and then wipes the stack that it used.
pub fn with_stack_wiped<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    #[inline(never)]
    fn wipe() {
        [0u64; STACK_BYTES / 8].zeroize();
    }
    let result = in_own_frame(work);
    wipe();
    result
}

/// A crash would otherwise write every key in memory to a file. Linux ignores a limit of 0 where it pipes dumps to a
/// program, but not a limit of 1.
pub fn forbid_core_dumps() -> io::Result<()> {
    let limit = getrlimit(RLIMIT_CORE)?.1.min(1);
    Ok(setrlimit(RLIMIT_CORE, limit, limit)?)
}
