// Bit operations, and the vendors' instructions for them. Every program starts with this file.
//
// Set by the host:
//   VENDOR_PATHS       1 to allow vendor-specific code, 0 for plain OpenCL 1.2
//   HAS_AMD_MEDIA_OPS  1 if the device lists cl_amd_media_ops; some compilers define that name without it
//   NVIDIA_PTX         1 to use inline PTX
//   PTX_GENERATION     the major compute capability with NVIDIA_PTX; 0 without it, or if that is unknown
//   IS_GPU             1 to inline the large functions; a CPU's compiler would take minutes over that

#define VOLTA 7
#define AMPERE 8
#define HOPPER 9

#define INLINE static inline __attribute__((always_inline))
#if IS_GPU
#define GPU_INLINE INLINE
#else
#define GPU_INLINE static __attribute__((noinline))
#endif

#if VENDOR_PATHS && HAS_AMD_MEDIA_OPS
#pragma OPENCL EXTENSION cl_amd_media_ops : enable
#define AMD_MEDIA_OPS 1
#else
#define AMD_MEDIA_OPS 0
#endif

// A funnel shift. Returns the low word of high:low, shifted right by bits mod 32.
INLINE uint funnel_right(uint high, uint low, uint bits)
{
#if AMD_MEDIA_OPS
    return amd_bitalign(high, low, bits);
#elif NVIDIA_PTX
    uint result;
    asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(bits));
    return result;
#else
    return (uint)(upsample(high, low) >> (bits & 31));
#endif
}

INLINE uint rotate_right(uint x, uint bits)
{
#if AMD_MEDIA_OPS
    return amd_bitalign(x, x, bits);
#else
    return rotate(x, 32u - bits);
#endif
}

// Requires 0 < bits <= 32. GPUs have no 64-bit rotation, and two funnel shifts are the cheapest substitute.
INLINE ulong rotate_right_64(ulong x, uint bits)
{
#if AMD_MEDIA_OPS || NVIDIA_PTX
    uint low = (uint)x, high = (uint)(x >> 32);
    if (bits == 32)
        return upsample(low, high);
    return upsample(funnel_right(low, high, bits), funnel_right(high, low, bits));
#else
    return rotate(x, (ulong)(64 - bits));
#endif
}

// Returns a * b + c. Without the PTX, NVIDIA's compiler would regroup a chain of these into more instructions.
INLINE uint multiply_add(uint a, uint b, uint c)
{
#if NVIDIA_PTX
    uint sum;
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
    return sum;
#else
    return a * b + c;
#endif
}

// Returns a + b. In a hash, rotations and logic saturate NVIDIA's integer ALU while the multiplier is idle, so this
// computes a * 1 + b there. The 1 is get_work_dim(), which the compiler cannot fold away.
//
// Neither operand may be a constant. One such call makes the compiler keep the 1 in a vector register for all of them,
// and the third register that each then reads costs up to a tenth of the rate.
INLINE uint add_on_multiplier(uint a, uint b)
{
#if NVIDIA_PTX
    return multiply_add(a, get_work_dim(), b);
#else
    return a + b;
#endif
}

// The same for a constant b, with a 1 of its own. From Hopper on, the compiler moves such an addition itself.
INLINE uint add_constant_on_multiplier(uint a, uint b)
{
#if NVIDIA_PTX && PTX_GENERATION < HOPPER
    return multiply_add(a, get_num_groups(2), b);
#else
    return a + b;
#endif
}

INLINE uint swap_bytes(uint x)
{
    return as_uint(as_uchar4(x).wzyx);
}

INLINE uint choose(uint x, uint y, uint z)
{
    return bitselect(z, y, x);
}

INLINE uint majority(uint x, uint y, uint z)
{
    return bitselect(x, y, x ^ z);
}
