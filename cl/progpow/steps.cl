// What a period's program is written in. The host generates it, one line for each step, as the functions
// `mix_registers` and `mix_row`, which follow this file.

#define REGISTERS 32

// Each step merges a value into a register in one of three ways.

INLINE uint scale_then_add(uint into, uint value)
{
    return into * 33 + value;
}

INLINE uint xor_then_scale(uint into, uint value)
{
    return (into ^ value) * 33;
}

INLINE uint rotate_then_xor(uint into, uint bits, uint value)
{
    return rotate_right(into, bits) ^ value;
}

// These two take their distance from a register.

INLINE uint turn_right(uint x, uint bits)
{
    return funnel_right(x, x, bits);
}

INLINE uint turn_left(uint x, uint bits)
{
#if NVIDIA_PTX
    uint result;
    asm("shf.l.wrap.b32 %0, %1, %1, %2;" : "=r"(result) : "r"(x), "r"(bits));
    return result;
#else
    return rotate(x, bits);
#endif
}

INLINE uint leading_zeros_of_both(uint x, uint y)
{
#if NVIDIA_PTX
    // The card finds the highest set bit, or -1, and one subtraction serves both.
    uint top_of_x, top_of_y;
    asm("bfind.u32 %0, %1;" : "=r"(top_of_x) : "r"(x));
    asm("bfind.u32 %0, %1;" : "=r"(top_of_y) : "r"(y));
    return 62 - top_of_x - top_of_y;
#else
    return clz(x) + clz(y);
#endif
}
