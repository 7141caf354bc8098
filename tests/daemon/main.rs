//! The real binary against real sockets. `docs/protocols.md` says which test covers which fault.

mod support;

mod cards;
mod commands;
mod controls;
mod devices;
mod factor_faults;
mod factor_files;
mod factor_service;
mod failover;
mod getwork;
mod interop;
mod limits;
mod mining;
mod mistakes;
mod monitors;
mod news;
mod one_line;
mod progpow;
mod prp_commands;
mod prp_faults;
mod prp_folder;
mod released;
mod service;
mod soak;
mod solo;
mod stratum;
mod stratum2;
mod stratum2_reference;
mod tasks;
mod templates;
mod transports;
mod vanity;
mod vanity_faults;
mod vanity_keys;
