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

pub use checkpoint_store::Copies;
pub use checkpoint_store::OtherVersion;
pub use checkpoint_store::unless_absent;
pub use coordinator::Clerk;
pub use coordinator::RETRY_EVERY;
pub use coordinator::SURVEY_EVERY;
pub use coordinator::Tenure;
pub use deferred::Deferred;
pub use deferred::MAX_STUCK;
pub use folder::Folder;
pub use folder::create_folder;
pub use folder::create_writable_folder;
pub use folder::own_folder;
pub use line::Entry;
pub use line::Line;
pub use line::number;
pub use line::typed_exponent;
pub use lock::Busy;
pub use lock::Claim;
pub use lock::Lock;
pub use reader::Reader;
pub use shared::Office;
pub use task::FolderWork;
pub use task::Job;
pub use task::JobKind;
pub use task::RunningJob;
pub use work_file::WorkFile;
