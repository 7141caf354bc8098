// ProgPoW's loads from the DAG. An entry has 256 bytes, which is four items. Each of the 16 lanes loads 16 bytes of
// it, so the access is coalesced.
//
// Set by the host:
//   BUFFERS             buffers that hold the DAG, from 1 to 4; 0 computes each entry from the light cache
//   ENTRIES_PER_BUFFER  entries in each buffer but the last
//   LIGHT_ITEMS         64-byte items in the light cache
//   SKIPS_L1            1 if the device takes PTX, and has loads that bypass its L1 cache

// If BUFFERS is 0, `first` holds the DAG's first 16 KiB, and `second` holds the light cache.
typedef struct {
    __global const uint4 *first, *second, *third, *fourth;
} Dag;

#if BUFFERS == 0

INLINE uint4 load_dag_words(const Dag *dag, uint entry, uint part)
{
    uint number = 4 * entry + part / 4, mix[16];
    begin_item(mix, dag->second, LIGHT_ITEMS, number);
    mix_in_parents(mix, dag->second, LIGHT_ITEMS, number);
    keccak_512(mix);
    return quarter_of(mix, part % 4);
}

#else

INLINE uint4 load_dag_words(const Dag *dag, uint entry, uint part)
{
    uint number = BUFFERS == 1 ? 0 : entry / ENTRIES_PER_BUFFER;
    __global const uint4 *buffer =
        number == 0 ? dag->first : number == 1 ? dag->second : number == 2 ? dag->third : dag->fourth;
    // An index of uint4s fits in 32 bits, although an offset in bytes would not.
    __global const uint4 *address = buffer + ((entry - number * ENTRIES_PER_BUFFER) * 16 + part);
#if SKIPS_L1
    // An entry is not reused, so it should evict nothing from the L1 cache. A plain load is 3% slower on an H100.
    uint4 words;
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "l"(address));
    return words;
#else
    return *address;
#endif
}

#endif
