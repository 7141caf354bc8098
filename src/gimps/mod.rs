//! What the two jobs for GIMPS, the Great Internet Mersenne Prime Search, share: its work and result files, and the
//! thread that looks after them. It knows no kind of work, and never talks to a server. People and other programs
//! change these files while reaperd runs.

mod clerk;
mod copies;
mod deferred;
mod folder;
mod job;
mod kept_files;
mod late_lines;
mod line;
mod lines;
mod lock;
mod office;
mod primes;
mod reader;
mod result;
mod snapshot;
#[cfg(test)]
mod tests;
mod work_file;

pub use clerk::{Clerk, RETRY_EVERY, SURVEY_EVERY, Tenure};
pub use copies::{Copies, OtherVersion, unless_absent};
pub use deferred::{Deferred, MAX_STUCK};
pub use folder::{Folder, create_folder, create_writable_folder, own_folder};
pub use job::{FolderWork, Job, JobKind, RunningJob};
pub use line::{Entry, Line, number, typed_exponent};
pub use lock::{Busy, Claim, Lock};
pub use office::Office;
pub use primes::{ensure_prime, is_prime, power};
pub use reader::Reader;
pub use result::{Signature, crc};
pub use work_file::WorkFile;
