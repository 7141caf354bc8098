//! Puts a program together from the files of `cl/`, which are embedded in the binary.

use super::{Caching, Context, DeviceInfo, Program, Result};

/// A file of `cl/`, marked so that the driver's errors give its name and line.
macro_rules! cl_file {
    ($name:literal) => {
        concat!("#line 1 \"", $name, "\"\n", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cl/", $name)))
    };
}
pub(crate) use cl_file;

#[derive(Clone)]
pub struct Source {
    pub options: String,
    pub text: String,
}

impl Source {
    /// What every program starts with.
    pub fn new(info: &DeviceInfo, has_vendor_paths: bool, group: usize) -> Self {
        Self { options: "-cl-std=CL1.2".into(), text: String::new() }
            .define("VENDOR_PATHS", has_vendor_paths)
            .define("HAS_AMD_MEDIA_OPS", info.has_amd_media_ops)
            .define("NVIDIA_PTX", has_vendor_paths && info.takes_ptx)
            .define("IS_GPU", info.is_gpu)
            .define("GROUP_SIZE", group)
            .with(&[cl_file!("common/bits.cl")])
    }

    pub fn define(mut self, name: &str, value: impl Into<usize>) -> Self {
        self.options += &format!(" -D{name}={}", value.into());
        self
    }

    pub fn with(mut self, files: &[&str]) -> Self {
        self.text += &files.concat();
        self
    }

    pub fn build(&self, context: &Context) -> Result<Program> {
        context.build(&self.text, &self.options, Caching::OnDisk)
    }
}
