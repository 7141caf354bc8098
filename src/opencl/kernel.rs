//! A kernel, and the check that its arguments are what it declares.

use super::{Buffer, Error, Result, buffer::Element, error::During};
use ocl::core::{self, ArgVal, KernelInfo, KernelInfoResult, ffi};
use std::{ffi::CStr, ptr};

const NUMBER_TYPES: [&str; 10] =
    ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];

pub struct Kernel {
    pub(super) raw: core::Kernel,
    name: &'static str,
    /// Each parameter's type, if the driver knows it. It may not for a program that came from the cache.
    parameters: Vec<Option<String>>,
}

/// A kernel that is always launched in the same way.
pub struct Call {
    pub(super) kernel: Kernel,
    pub(super) items: usize,
    pub(super) group: usize,
}

#[derive(Clone, Copy)]
pub struct Arg<'a>(ArgKind<'a>);

#[derive(Clone, Copy)]
enum ArgKind<'a> {
    Buffer(&'a core::Mem, Option<&'static str>),
    Words(&'a [u32]),
}

impl<'a> Arg<'a> {
    /// A `uint`, or a struct or a vector of such words, by value. The driver checks its size.
    pub fn words(words: &'a [u32]) -> Self {
        Self(ArgKind::Words(words))
    }

    /// Drivers spell types in different ways, so only a clear mismatch is refused.
    fn fits(self, declared: &str) -> bool {
        match (self.0, declared.strip_suffix('*')) {
            (ArgKind::Buffer(_, Some(element)), Some(pointee)) => {
                let number_type = pointee.trim().trim_end_matches(|c: char| c.is_ascii_digit());
                number_type == element || !NUMBER_TYPES.contains(&number_type)
            }
            (ArgKind::Buffer(..), Some(_)) => true,
            (ArgKind::Buffer(..), None) => !NUMBER_TYPES.contains(&declared),
            (ArgKind::Words(_), pointee) => pointee.is_none(),
        }
    }
}

impl<T: Element> Buffer<T> {
    pub fn arg(&self) -> Arg<'_> {
        Arg(ArgKind::Buffer(&self.raw, T::TYPE_NAME))
    }
}

impl Call {
    /// Changes the kernel's last arguments for the launches that are queued from now on.
    pub fn rebind_last(&self, args: &[Arg]) -> Result<()> {
        self.kernel.set_args_from(self.kernel.parameters.len().saturating_sub(args.len()), args)
    }
}

impl Kernel {
    pub(super) fn new(program: &core::Program, name: &'static str) -> Result<Self> {
        let raw = core::create_kernel(program, name).during("clCreateKernel")?;
        let count = match core::get_kernel_info(&raw, KernelInfo::NumArgs).during("clGetKernelInfo")? {
            KernelInfoResult::NumArgs(count) => count,
            _ => 0,
        };
        let parameters = (0..count).map(|index| parameter_type(&raw, index)).collect();
        Ok(Self { raw, name, parameters })
    }

    pub fn bind(self, items: usize, group: usize, args: &[Arg]) -> Result<Call> {
        self.set_args(args).map(|()| Call { kernel: self, items, group })
    }

    /// A kernel keeps the arguments of its last launch, so one that is left out would go unnoticed.
    pub(super) fn set_args(&self, args: &[Arg]) -> Result<()> {
        self.set_args_from(0, args)
    }

    fn set_args_from(&self, first: usize, args: &[Arg]) -> Result<()> {
        let refuse = |problem| Err(Error::Arguments { kernel: self.name, problem });
        if first + args.len() != self.parameters.len() {
            return refuse(format!("it takes {}, and was given {}", self.parameters.len(), args.len()));
        }
        for ((index, arg), declared) in (first as u32..).zip(args).zip(&self.parameters[first..]) {
            if let Some(declared) = declared.as_ref().filter(|declared| !arg.fits(declared)) {
                return refuse(format!("number {} is not a {declared}", index + 1));
            }
            let value = match arg.0 {
                ArgKind::Buffer(memory, _) => ArgVal::mem(memory),
                // SAFETY: pointer and size describe a live slice, which the driver copies.
                ArgKind::Words(words) => unsafe { ArgVal::from_raw(size_of_val(words), words.as_ptr().cast(), false) },
            };
            core::set_kernel_arg(&self.raw, index, value).during("clSetKernelArg")?;
        }
        Ok(())
    }
}

fn parameter_type(kernel: &core::Kernel, index: u32) -> Option<String> {
    let mut name = [0u8; 128];
    let query = ffi::CL_KERNEL_ARG_TYPE_NAME;
    // SAFETY: the kernel is live, and `name` has the size that is given.
    let status = unsafe {
        ffi::clGetKernelArgInfo(kernel.as_ptr(), index, query, name.len(), name.as_mut_ptr().cast(), ptr::null_mut())
    };
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?.trim();
    (status == 0 && !name.is_empty()).then(|| name.into())
}
