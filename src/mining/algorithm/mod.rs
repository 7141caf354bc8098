//! The algorithms. Each has a folder here and one in `cl`, and [`RECIPES`] is the only list that names them.

pub mod progpow;
pub mod rshash;
pub mod scrypt;
pub mod sha256d;
#[cfg(test)]
mod tests;

use super::{
    pow::Algorithm,
    search::{Recipe, gpu::Tuning},
};
use crate::rig::params::Knob;
use std::sync::LazyLock;

pub static RECIPES: &[&Recipe] =
    &[&rshash::RECIPE, &sha256d::RECIPE, &scrypt::RECIPE, &progpow::KAWPOW_RECIPE, &progpow::FIROPOW_RECIPE];

pub fn all() -> impl Iterator<Item = Algorithm> {
    RECIPES.iter().map(|recipe| recipe.algorithm)
}

pub fn recipe(algorithm: Algorithm) -> &'static Recipe {
    RECIPES.iter().find(|recipe| recipe.algorithm == algorithm).expect("every algorithm comes from the list")
}

pub fn knobs() -> impl Iterator<Item = &'static Knob> {
    RECIPES.iter().flat_map(|recipe| Tuning::knobs(recipe.kernels))
}

/// The names of those that fit, as a config writes them: `"sha256d" or "scrypt"`.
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
