//! The algorithms. Each has a folder here and one in `cl`, and [`ALGORITHMS`] is the only list that names them.
//!
//! A folder's `mod.rs` defines an `AlgorithmSpec`, which pools and shares use, and an [`AlgorithmImpl`], which points
//! to the vectorised search in `cpu.rs` and to the OpenCL host code.

pub mod autolykos2;
pub mod progpow;
pub mod quantus;
pub mod rshash;
pub mod scrypt;
pub mod sha256d;
#[cfg(test)]
mod tests;

use super::{pow::Algorithm, search::AlgorithmImpl};
use std::sync::LazyLock;

pub static ALGORITHMS: &[&AlgorithmImpl] = &[
    &rshash::IMPL,
    &sha256d::IMPL,
    &scrypt::IMPL,
    &progpow::KAWPOW_IMPL,
    &progpow::FIROPOW_IMPL,
    &quantus::IMPL,
    &autolykos2::IMPL,
];

pub fn all() -> impl Iterator<Item = Algorithm> {
    ALGORITHMS.iter().map(|imp| imp.algorithm)
}

pub fn implementation(algorithm: Algorithm) -> &'static AlgorithmImpl {
    ALGORITHMS.iter().find(|imp| imp.algorithm == algorithm).expect("every algorithm comes from the list")
}

/// The names of the algorithms that fit, as a config writes them: `"sha256d" or "scrypt"`.
pub fn names_where(fits: impl Fn(Algorithm) -> bool) -> String {
    let names = Vec::from_iter(all().filter(|&algorithm| fits(algorithm)).map(|algorithm| format!("\"{algorithm}\"")));
    match &names[..] {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

impl clap::ValueEnum for Algorithm {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Algorithm>> = LazyLock::new(|| all().collect());
        &ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(self.name.into())
    }
}
