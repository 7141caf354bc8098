//! One-line errors in place of `ocl`'s banners.

use num_traits::FromPrimitive;
use ocl::core::{self, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{call} failed with {status}")]
    Call { call: &'static str, status: String },
    #[error("the driver could not compile the kernel: {0}")]
    Build(String),
    #[error("the kernel {kernel} got wrong arguments: {problem}")]
    Arguments { kernel: &'static str, problem: String },
    #[error("it needs {} MiB more of the device's memory, and {} MiB are free", needed.div_ceil(1 << 20), free >> 20)]
    OutOfMemory { needed: u64, free: u64 },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(super) fn from_code(call: &'static str, code: i32) -> Self {
        let status = Status::from_i32(code).map_or(format!("code {code}"), |status| format!("{status:?} ({code})"));
        Self::Call { call, status }
    }
}

/// Whether an allocation was refused before the driver was asked. Giving up other buffers may then help.
pub fn is_out_of_memory(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::OutOfMemory { .. }))
}

pub(super) trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T> During<T> for core::Result<T> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| match error.api_status() {
            Some(status) => Error::from_code(call, status as i32),
            None => Error::Call { call, status: error.to_string() },
        })
    }
}

/// For the status codes of calls that bypass `ocl`.
impl During<()> for i32 {
    fn during(self, call: &'static str) -> Result<()> {
        if self == 0 { Ok(()) } else { Err(Error::from_code(call, self)) }
    }
}
