//! Vectors of words, with just the operations that the hashes need.

pub const MAX_LANES: usize = 16;

pub trait Vector<Word>: Copy {
    const LANES: usize;
    fn splat(word: Word) -> Self;
    /// From the first `LANES` words.
    fn load(words: &[Word]) -> Self;
    fn store(self, words: &mut [Word]);
    fn add(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;

    /// Compiles a short step as a function of its own, with the vector's instructions, before it is inlined.
    /// Without that, each operation of an unrolled hash goes through memory first, which is very slow to compile.
    fn step<R>(step: impl FnOnce() -> R) -> R;

    /// The compiler makes this one instruction where there is one.
    #[inline(always)]
    fn rotate_right(self, bits: u32) -> Self {
        self.shift_right(bits).or(self.shift_left(8 * size_of::<Word>() as u32 - bits))
    }
}

/// Code that is written once, for vectors of any width.
pub trait Routine {
    type Output;

    /// This and all that it calls must be `#[inline(always)]`, to take on the caller's instruction set. A closure would
    /// not. An `OLDER_CORE` may lack the SHA extensions, and has a small reorder buffer.
    fn run<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Self::Output;
}

/// Starts to load the byte's cache line, without waiting for it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch(byte: &u8) {
    // SAFETY: every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(byte).cast())
    }
}

/// Implements [`Vector`] from an expression for each operation. A type whose expressions need an
/// instruction set must be private to functions that are compiled for it.
macro_rules! vector {
    ($vector:ty: [$word:ty; $lanes:literal], $(features $features:literal,)? splat($value:ident) $splat:expr,
     $($name:ident($a:ident, $b:ident: $type:ty) $body:expr),*) => {
        #[allow(unused_unsafe)]
        impl Vector<$word> for $vector {
            const LANES: usize = $lanes;

            #[inline(always)]
            fn splat($value: $word) -> Self {
                // SAFETY: the type is reachable only where its instructions are there.
                Self(unsafe { $splat })
            }

            #[inline(always)]
            fn step<R>(step: impl FnOnce() -> R) -> R {
                #[inline]
                $(#[target_feature(enable = $features)])?
                fn compiled<R>(step: impl FnOnce() -> R) -> R {
                    step()
                }
                // SAFETY: as in `splat`.
                unsafe { compiled(step) }
            }

            #[inline(always)]
            fn load(words: &[$word]) -> Self {
                // SAFETY: the slice has the vector's size, and any bits are a valid vector.
                unsafe { words[..$lanes].as_ptr().cast::<Self>().read_unaligned() }
            }

            #[inline(always)]
            fn store(self, words: &mut [$word]) {
                // SAFETY: the slice has the vector's size, and any bits are valid words.
                unsafe { words[..$lanes].as_mut_ptr().cast::<Self>().write_unaligned(self) }
            }

            $(#[inline(always)]
            fn $name(self, $b: $type) -> Self {
                let $a = self.0;
                // SAFETY: as in `splat`.
                Self(unsafe { $body })
            })*
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) use vector;

/// One lane, for any CPU.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Single<Word>(Word);

macro_rules! single {
    ($word:ty) => {
        vector!(Single<$word>: [$word; 1], splat(word) word, add(a, b: Self) a.wrapping_add(b.0),
            xor(a, b: Self) a ^ b.0, and(a, b: Self) a & b.0, or(a, b: Self) a | b.0,
            shift_left(a, bits: u32) a << bits, shift_right(a, bits: u32) a >> bits);
    };
}
single!(u32);
single!(u64);
