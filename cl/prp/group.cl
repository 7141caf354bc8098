// Unrolled loops and work-groups, for the kernels that square a number modulo 2^p - 1.
//
// The squaring is an irrational-base discrete weighted transform (IBDWT), in one of two arithmetics: fft/ has an FFT in
// FP64, and ntt/ has a number-theoretic transform (NTT) in integers. The files beside this one serve both. layout.cl
// says how the transform is laid out, and columns.cl and each arithmetic's rows.cl have the main kernels.
//
// Each arithmetic defines these names for the shared files:
//   Complex                             a point of the transform, in registers
//   PLANES, with_plane                  the parts of a point that take turns in local memory
//   Packed, load_tile, store_tile       one plane's points in local memory
//   Spectrum, load_point, store_point   one plane's points in global memory
//   Twiddle, mul_twiddle                a root of unity from a table, and the product with it or with its inverse
//   sub                                 the difference of two points
//   reduce                              what stands in for the product with a twiddle of 1
//   dft, MAX_RADIX                      the butterfly
//
// Set by the host:
//   GROUP_SIZE  work-items in a work-group
//   IS_NVIDIA   1 for NVIDIA's compiler

// A fully unrolled loop. Arrays stay in registers only if inlining and unrolling make every index a constant.
#define EACH(index, count) _Pragma("unroll") for (uint index = 0; index < (count); index++)

// The same for up to 9 rounds of a statement that is too large for Intel's compiler to unroll. NVIDIA's makes faster
// code of the loop.
#if IS_NVIDIA
#define REPEAT(index, count, statement) EACH(index, count) { statement; }
#else
#define ROUND(index, value, count, statement) if ((value) < (count)) { const uint index = (value); statement; }
#define REPEAT(index, count, statement) \
    ROUND(index, 0, count, statement) ROUND(index, 1, count, statement) ROUND(index, 2, count, statement) \
    ROUND(index, 3, count, statement) ROUND(index, 4, count, statement) ROUND(index, 5, count, statement) \
    ROUND(index, 6, count, statement) ROUND(index, 7, count, statement) ROUND(index, 8, count, statement)
#endif

// An unrolled loop over the indices below `count`, spread across the work-group. The body may use
// `round`. Only the last round has a range check.
#define EACH_IN_GROUP(index, count) \
    EACH(round, ((count) + GROUP_SIZE - 1) / GROUP_SIZE) \
    for (uint index = round * GROUP_SIZE + local_id(), once = 1; \
         once && ((round + 1) * GROUP_SIZE <= (count) || index < (count)); once = 0)

// NVIDIA's compiler ignores -cl-nv-maxrregcount in a kernel that has reqd_work_group_size.
#if IS_NVIDIA
#define GROUP_KERNEL kernel void
#else
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif

// The min() gives the compiler an upper bound, which simplifies the arithmetic on indices.
INLINE uint local_id(void) {
    return min((uint)get_local_id(0), GROUP_SIZE - 1u);
}

INLINE void local_barrier(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}
