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

    /// The compiler makes this one instruction where there is one.
    #[inline(always)]
    fn rotate_right(self, bits: u32) -> Self {
        self.shift_right(bits).or(self.shift_left(8 * size_of::<Word>() as u32 - bits))
    }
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

/// Implements [`Vector`] from an expression for each operation.
macro_rules! vector {
    ($vector:ty: [$word:ty; $lanes:literal], splat($value:ident) $splat:expr,
     $($name:ident($a:ident, $b:ident: $type:ty) $body:expr),*) => {
        #[allow(unused_unsafe)]
        impl Vector<$word> for $vector {
            const LANES: usize = $lanes;

            #[inline(always)]
            fn splat($value: $word) -> Self {
                // SAFETY: vectors are only used under `dispatch`, which has checked the CPU.
                Self(unsafe { $splat })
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

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use super::Vector;
    use std::arch::x86_64::*;

    macro_rules! register {
        ($name:ident($register:ty): [$word:ty; $lanes:literal], $splat:ident $add:ident $xor:ident $and:ident $or:ident
         $left:ident $right:ident) => {
            #[derive(Clone, Copy)]
            #[repr(transparent)]
            pub struct $name($register);

            vector!($name: [$word; $lanes], splat(word) $splat(word as _), add(a, b: Self) $add(a, b.0),
                xor(a, b: Self) $xor(a, b.0), and(a, b: Self) $and(a, b.0), or(a, b: Self) $or(a, b.0),
                shift_left(a, bits: u32) $left(a, $splat(bits as _)),
                shift_right(a, bits: u32) $right(a, $splat(bits as _)));
        };
    }
    register!(U32x8(__m256i): [u32; 8], _mm256_set1_epi32 _mm256_add_epi32
        _mm256_xor_si256 _mm256_and_si256 _mm256_or_si256 _mm256_sllv_epi32 _mm256_srlv_epi32);
    register!(U64x4(__m256i): [u64; 4], _mm256_set1_epi64x _mm256_add_epi64
        _mm256_xor_si256 _mm256_and_si256 _mm256_or_si256 _mm256_sllv_epi64 _mm256_srlv_epi64);
    register!(U32x16(__m512i): [u32; 16], _mm512_set1_epi32 _mm512_add_epi32
        _mm512_xor_si512 _mm512_and_si512 _mm512_or_si512 _mm512_sllv_epi32 _mm512_srlv_epi32);
    register!(U64x8(__m512i): [u64; 8], _mm512_set1_epi64 _mm512_add_epi64
        _mm512_xor_si512 _mm512_and_si512 _mm512_or_si512 _mm512_sllv_epi64 _mm512_srlv_epi64);
}
