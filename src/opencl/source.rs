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
        let has_ptx = has_vendor_paths && info.takes_ptx;
        Self { options: "-cl-std=CL1.2".into(), text: String::new() }
            .define("VENDOR_PATHS", has_vendor_paths)
            .define("HAS_AMD_MEDIA_OPS", info.has_amd_media_ops)
            .define("NVIDIA_PTX", has_ptx)
            .define("PTX_GENERATION", info.nvidia_generation.filter(|_| has_ptx).unwrap_or(0))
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

    /// Makes one program of several that would define the same names. Each part's macros end with it, and its
    /// functions, types and constants get its prefix. The last part gives the compiler's other options.
    pub fn join(parts: impl IntoIterator<Item = (String, Self)>) -> Self {
        let mut joined = Self { options: String::new(), text: String::new() };
        for (prefix, part) in parts {
            let (defines, others): (Vec<_>, Vec<_>) = part.options.split(' ').partition(|word| word.starts_with("-D"));
            let defines = defines.iter().map(|define| define[2..].replace('=', " "));
            let renames = part.text.lines().flat_map(declared_names).map(|name| format!("{name} {prefix}{name}"));
            let text = String::from_iter(defines.chain(renames).map(|line| format!("#define {line}\n"))) + &part.text;
            let macros = text.lines().filter_map(|line| identifiers(line.strip_prefix("#define ")?).next());
            joined.text += &text;
            joined.text.extend(macros.map(|name| format!("#undef {name}\n")));
            joined.options = others.join(" ");
        }
        joined
    }

    pub fn build(&self, context: &Context) -> Result<Program> {
        context.build(&self.text, &self.options, Caching::OnDisk)
    }
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// What a line of `cl/` declares outside any function, where lines are not indented. A name that this misses is an
/// error of the build.
fn declared_names(line: &str) -> Vec<&str> {
    let starts = ["INLINE ", "GPU_INLINE ", "constant ", "typedef ", "enum ", "} "];
    if !starts.iter().any(|start| line.starts_with(start)) || line.ends_with("struct {") {
        return Vec::new();
    }
    match line.split_once("enum ") {
        Some((_, members)) => identifiers(members).collect(),
        None => line.split(['(', '[']).take(1).filter_map(|head| identifiers(head).last()).collect(),
    }
}
