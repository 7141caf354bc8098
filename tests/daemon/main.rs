//! The real binary against real sockets. `docs/protocols.md` says which test covers which fault.

mod support;

mod commands;
mod devices;
mod failover;
mod getwork;
mod interop;
mod mining;
mod mistakes;
mod monitors;
mod released;
mod service;
mod soak;
mod solo;
mod stratum;
mod templates;
mod transports;
