//! Lucas-Lehmer tests. The number starts at 4, and each of p - 2 iterations squares it and subtracts 2.
//!
//! `iterations` runs them on a device, `jacobi_check` judges a residue on the CPU meanwhile, and `run` saves both the
//! latest and the last checked state, and goes back to that after an error.

mod iterations;
mod jacobi_check;
mod run;
#[cfg(test)]
mod tests;

pub use run::{finish, passes_check};
