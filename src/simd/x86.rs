//! Runs a routine in AVX2 and AVX-512.
//!
//! The vector types stay private, because their safe methods run instructions that a CPU may lack.
//! The only ways to them are the two functions here, which safe code cannot call without a check.

use super::vector::{Routine, Vector, vector};
use std::arch::x86_64::*;

#[target_feature(enable = "avx512f,avx512vl,avx512dq,avx512bw,avx2,bmi2")]
pub fn run_avx512<R: Routine>(routine: R) -> R::Output {
    routine.run::<U32x16, U64x8, false>()
}

#[target_feature(enable = "avx2,bmi2")]
pub fn run_avx2<R: Routine>(routine: R) -> R::Output {
    routine.run::<U32x8, U64x4, true>()
}

macro_rules! register {
    ($name:ident($register:ty): [$word:ty; $lanes:literal], $features:literal, $splat:ident $add:ident $xor:ident $and:ident $or:ident
     $left:ident $right:ident) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        struct $name($register);

        vector!($name: [$word; $lanes], features $features, splat(word) $splat(word as _), add(a, b: Self) $add(a, b.0),
            xor(a, b: Self) $xor(a, b.0), and(a, b: Self) $and(a, b.0), or(a, b: Self) $or(a, b.0),
            shift_left(a, bits: u32) $left(a, $splat(bits as _)),
            shift_right(a, bits: u32) $right(a, $splat(bits as _)));
    };
}
register!(U32x8(__m256i): [u32; 8], "avx2", _mm256_set1_epi32 _mm256_add_epi32
    _mm256_xor_si256 _mm256_and_si256 _mm256_or_si256 _mm256_sllv_epi32 _mm256_srlv_epi32);
register!(U64x4(__m256i): [u64; 4], "avx2", _mm256_set1_epi64x _mm256_add_epi64
    _mm256_xor_si256 _mm256_and_si256 _mm256_or_si256 _mm256_sllv_epi64 _mm256_srlv_epi64);
register!(U32x16(__m512i): [u32; 16], "avx512f", _mm512_set1_epi32 _mm512_add_epi32
    _mm512_xor_si512 _mm512_and_si512 _mm512_or_si512 _mm512_sllv_epi32 _mm512_srlv_epi32);
register!(U64x8(__m512i): [u64; 8], "avx512f", _mm512_set1_epi64 _mm512_add_epi64
    _mm512_xor_si512 _mm512_and_si512 _mm512_or_si512 _mm512_sllv_epi64 _mm512_srlv_epi64);
