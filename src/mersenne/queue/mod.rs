//! The work queue that every GIMPS job shares: work files, locks, checkpoints and results. It never talks to a
//! server. People and other programs change these files while reaperd runs.
//!
//! A job implements [`ActiveAssignment`] for its files, and [`Dispatcher`] to spread work over its devices. `task`
//! starts one `coordinator` thread for each task, which drives the dispatcher and a [`WorkQueue`]. The queue lists
//! assignments, locks them, and reports their results.
//!
//! `work_files` has a `work_file` for each `file_set`. It is edited under a `lock`, from a `snapshot` that `lines` and
//! `line` parse. `late_lines` and `kept_files` recover lines that somebody appends to a file after it was replaced.
//! `set_aside` moves the lines that a factor has made pointless.
//!
//! `overview` shows the work, with the `progress_file` and a `survey` of the folder, which counts `unsent` results.

mod active;
mod checkpoint_store;
mod coordinator;
mod file_set;
mod folder;
mod kept_files;
mod late_lines;
mod line;
mod lines;
mod lock;
mod overview;
mod progress_file;
mod set_aside;
mod shared;
mod skipped_lines;
mod snapshot;
mod survey;
mod task;
#[cfg(test)]
mod tests;
mod unsent;
mod work_file;
mod work_files;
mod work_queue;

pub use active::{ActiveAssignment, ResultState};
pub use checkpoint_store::{CheckpointStore, parse_versioned, unless_absent};
pub use coordinator::{Dispatcher, RETRY_EVERY, RunMode};
pub use file_set::FileSet;
pub use folder::{Folder, create_folder, create_writable_folder, entries_of, own_folder};
pub use line::{Entry, Line, number, split_known_factors, typed_exponent};
pub use lock::{AssignmentLock, Busy};
pub use overview::Running;
pub use set_aside::FoundFactors;
pub use shared::TaskShared;
pub use task::{FolderWork, GimpsKind, GimpsTask, RunningTask};
pub use work_file::WorkFile;
pub use work_queue::{MAX_STUCK, WorkQueue};
