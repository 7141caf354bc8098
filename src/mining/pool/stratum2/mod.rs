//! Stratum V2's mining protocol. The reference crates do the handshake and code the messages.

pub mod authority;
mod channel;
mod client;
pub mod frame;
mod hashrate;
mod jobs;
mod opening;
pub mod session;
#[cfg(test)]
mod tests;
mod unconfirmed;

pub use client::Stratum2Dialler;
