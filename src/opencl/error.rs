//! One-line errors in place of `ocl`'s banners.

use ocl::core;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{call} failed with {status}")]
    Call { call: &'static str, status: String },
    #[error("the driver could not compile the kernel: {0}")]
    Build(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(super) trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T> During<T> for core::Result<T> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| {
            if let core::Error::ProgramBuild(banner) = error {
                let banner = banner.to_string();
                let log: Vec<_> = banner.lines().filter(|line| !line.is_empty() && !line.starts_with("###")).collect();
                return Error::Build(log.join(" "));
            }
            let status = match error.api_status() {
                Some(status) => format!("{status:?} ({})", status as i32),
                None => error.to_string(),
            };
            Error::Call { call, status }
        })
    }
}
