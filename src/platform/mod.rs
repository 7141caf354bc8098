//! What is particular to Linux: files and their owners, signals, the command line and systemd.

pub mod arguments;
pub mod private_file;
pub mod signals;
pub mod storage;
pub mod systemd;
