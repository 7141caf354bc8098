// The merge and math operations of ProgPoW's random program. For each period, the host generates that program as two
// functions that follow this file. `cache_and_math` has the cache loads and the random math, and
// `merge_dag_words` merges the words that were loaded from the DAG.
//
// Set by the host:
//   NVIDIA_PTX  1 to use inline PTX

#define REGISTERS 32

// These are the cases of the specification's merge(). The host writes its left rotation as a right rotation.

INLINE uint merge_mul_add(uint into, uint value)
{
    return into * 33 + value;
}

INLINE uint merge_xor_mul(uint into, uint value)
{
    return (into ^ value) * 33;
}

INLINE uint merge_rotate_xor(uint into, uint bits, uint value)
{
    return rotate_right(into, bits) ^ value;
}

// The rotations of math() take their count from a register. Doing half of the rotations on the multiplier is 2%
// slower on an H100.

INLINE uint rotr32(uint x, uint bits)
{
    return funnel_right(x, x, bits);
}

INLINE uint rotl32(uint x, uint bits)
{
#if NVIDIA_PTX
    uint result;
    asm("shf.l.wrap.b32 %0, %1, %1, %2;" : "=r"(result) : "r"(x), "r"(bits));
    return result;
#else
    return rotate(x, bits);
#endif
}

INLINE uint clz_sum(uint x, uint y)
{
#if NVIDIA_PTX
    // bfind gives the index of the highest set bit, or -1, so one subtraction yields the sum of both counts.
    uint top_of_x, top_of_y;
    asm("bfind.u32 %0, %1;" : "=r"(top_of_x) : "r"(x));
    asm("bfind.u32 %0, %1;" : "=r"(top_of_y) : "r"(y));
    return 62 - top_of_x - top_of_y;
#else
    return clz(x) + clz(y);
#endif
}
