//! Where the pad and the scratch buffers lie on a device, and the source of the stages that read them.

use super::pad::pad;
use crate::{
    mining::search::gpu::KernelConfig,
    opencl::{Arg, Buffer, Context, Result, Source, cl_file},
    rig::params::{Choices, ParamValues, TuningParam},
};

pub const PAD_LAYOUT: TuningParam = TuningParam {
    key: "pad_layout",
    help: "How RSHash's pad is stored on the device",
    phrase: "{} pad",
    values: ParamValues::Words(&["plain", "paired", "local"]),
};

pub const SCRATCH: TuningParam = TuningParam {
    key: "rshash_scratch",
    help: "The kind of memory that holds the scratch buffer of each RSHash",
    phrase: "{} scratch",
    values: ParamValues::Words(&["local", "private"]),
};

pub fn has_local_scratch(own: &Choices) -> bool {
    own.word(&SCRATCH) != Some("private")
}

#[derive(Clone, Copy, PartialEq)]
pub enum PadLayout {
    /// 4 MiB, with two reads for a word.
    Plain,
    /// 8 MiB, with one read for a word.
    Paired,
    /// As paired, with the 80 KiB that are read most in local memory.
    Local,
}

impl PadLayout {
    pub fn of(own: &Choices) -> Self {
        match own.word(&PAD_LAYOUT) {
            Some("local") => Self::Local,
            Some("paired") => Self::Paired,
            _ => Self::Plain,
        }
    }
}

/// The stages of a hash, without the search.
pub fn stages(common: Source, config: &KernelConfig) -> Source {
    common
        .define("PAIRED_PAD", PadLayout::of(&config.own) != PadLayout::Plain)
        .define("LOCAL_PAD", PadLayout::of(&config.own) == PadLayout::Local)
        .define("LOCAL_SCRATCH", has_local_scratch(&config.own))
        .with(&[cl_file!("common/blake512.cl"), cl_file!("rshash/pad.cl"), cl_file!("rshash/scratch.cl")])
        .with(&[cl_file!("rshash/walk.cl"), cl_file!("rshash/digests.cl")])
}

pub struct DevicePad {
    bytes: Buffer<u8>,
    pairs: Option<Buffer<u8>>,
}

impl DevicePad {
    pub fn upload(context: &Context, layout: PadLayout) -> Result<Self> {
        let pairs = || context.upload(&Vec::from_iter(pad().windows(8).step_by(4)).concat());
        Ok(Self { bytes: context.upload(pad())?, pairs: (layout != PadLayout::Plain).then(pairs).transpose()? })
    }

    pub fn args(&self) -> [Arg<'_>; 2] {
        [&self.bytes, self.pairs.as_ref().unwrap_or(&self.bytes)].map(Buffer::arg)
    }
}
