// Reads and writes of the transform's data, which can tell NVIDIA's L2 cache what to keep.
//
// Each kernel goes through all the data once. If they do not fit, they push both themselves and the tables out of the
// cache. So all but a fixed share of the lines are marked to be evicted first. On an H100, a share of 0 makes an
// iteration of the FFT 1% shorter. The NTT gains nothing there, and neither does marking a share evict_last.
//
// Set by the host:
//   CACHED_PERCENT  share of the lines that have the usual priority

#if CACHED_PERCENT < 100 && PTX_GENERATION >= AMPERE

INLINE ulong cache_policy(void) {
    ulong policy;
#if CACHED_PERCENT > 0
    asm("createpolicy.fractional.L2::evict_normal.L2::evict_first.b64 %0, %1;"
        : "=l"(policy) : "f"(CACHED_PERCENT / 100.0f));
#else
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#endif
    return policy;
}

// Defines the load and the store of a vector of two elements.
#define ACCESS_WITH_POLICY(Element, ptx_type, constraint) \
    INLINE Element##2 load_##Element##2(global const Element##2 *address) { \
        Element x, y; \
        asm volatile("ld.global.L2::cache_hint.v2." ptx_type " {%0, %1}, [%2], %3;" \
                     : "=" constraint(x), "=" constraint(y) : "l"(address), "l"(cache_policy())); \
        return (Element##2)(x, y); \
    } \
    INLINE void store_##Element##2(global Element##2 *address, Element##2 a) { \
        asm volatile("st.global.L2::cache_hint.v2." ptx_type " [%0], {%1, %2}, %3;" \
                     :: "l"(address), constraint(a.x), constraint(a.y), "l"(cache_policy())); \
    }

#else

#define ACCESS_WITH_POLICY(Element, ptx_type, constraint)
#define load_double2(address) (*(address))
#define load_long2(address) (*(address))
#define load_int2(address) (*(address))
#define store_double2(address, a) (*(address) = (a))
#define store_long2(address, a) (*(address) = (a))
#define store_int2(address, a) (*(address) = (a))

#endif
