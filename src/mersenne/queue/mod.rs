//! What the two jobs for GIMPS, the Great Internet Mersenne Prime Search, share: its work and result files, and the
//! thread that looks after them. It knows no kind of work, and never talks to a server. People and other programs
//! change these files while reaperd runs.

mod checkpoint_store;
mod coordinator;
mod deferred;
mod folder;
mod kept_files;
mod late_lines;
mod line;
mod lines;
mod lock;
mod reader;
mod shared;
mod snapshot;
mod task;
#[cfg(test)]
mod tests;
mod work_file;

pub use checkpoint_store::{CheckpointStore, OtherVersion, unless_absent};
pub use coordinator::{Coordinator, RETRY_EVERY, RunMode, SCAN_EVERY};
pub use deferred::{Deferred, MAX_STUCK};
pub use folder::{Folder, create_folder, create_writable_folder, own_folder};
pub use line::{Entry, Line, number, typed_exponent};
pub use lock::{AssignmentLock, Busy, Lock};
pub use reader::Reader;
pub use shared::TaskShared;
pub use task::{FolderWork, GimpsKind, GimpsTask, RunningTask};
pub use work_file::WorkFile;
