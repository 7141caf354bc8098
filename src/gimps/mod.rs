//! The work and result files of GIMPS, the Great Internet Mersenne Prime Search. It knows no kind of work, and never
//! talks to a server. People and other programs change these files while reaperd runs.

mod folder;
mod line;
mod lock;
mod result;
#[cfg(test)]
mod tests;
mod work_file;

pub use folder::Folder;
pub use line::{Entry, Line, number};
pub use lock::{Busy, Claim};
pub use result::{Signature, crc};
pub use work_file::WorkFile;
