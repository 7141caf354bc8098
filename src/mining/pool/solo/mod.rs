//! Mining solo against the user's own node, with `getblocktemplate`.
//!
//! Fetching work belongs to a connection, and ends with it. A found block does not: it goes from the
//! [`submitter`] straight to a [`delivery`] of its own, which lasts until the node has judged the block.

mod block;
mod chain_rules;
mod delivery;
mod members;
mod node;
mod nodes;
mod payments;
mod source;
mod store;
mod submitter;
pub mod template;

pub use nodes::Nodes;
