//! Picks an instruction set at run time.

use super::vector::{Routine, Single};
use std::fmt;

/// A value exists only if this CPU has the instructions.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl InstructionSet {
    /// The widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vector_levels = {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("bmi2");
            let avx512 = avx2 && has!("avx512f") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw");
            [avx512.then_some(Level::Avx512), avx2.then_some(Level::Avx2)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vector_levels = [None];
        vector_levels.into_iter().flatten().chain([Level::Portable]).map(Self)
    }

    pub fn portable() -> Self {
        Self(Level::Portable)
    }

    pub fn widest() -> Self {
        Self::available().next().unwrap_or(Self(Level::Portable))
    }

    /// Like [`Self::widest`], but AVX2 on cores that have AVX-512 and no SHA extensions, such as Skylake.
    pub fn widest_with_sha() -> Self {
        let suits = |set: &Self| match set.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => std::is_x86_feature_detected!("sha"),
            _ => true,
        };
        Self::available().find(suits).unwrap_or(Self(Level::Portable))
    }

    pub fn run<R: Routine>(self, routine: R) -> R::Output {
        match self.0 {
            // SAFETY: `available` saw these features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { super::x86::run_avx512(routine) },
            // SAFETY: `available` saw these features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { super::x86::run_avx2(routine) },
            Level::Portable => routine.run::<Single<u32>, Single<u64>, false>(),
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            Level::Portable => "portable code",
        })
    }
}
