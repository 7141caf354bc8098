//! The devices, and what guards them.

pub mod knobs;
pub mod pacer;
pub mod select;
pub mod sensors;
pub mod settings;
pub mod station;
pub mod tune;
pub mod tuning_store;
