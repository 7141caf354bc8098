// Reads the DAG. A row has 256 bytes, of which each lane takes a piece of 16, so that it is fetched at once.
//
// Set by the host:
//   BUFFERS          how many buffers hold the DAG, from 1 to 4; 0 computes each row from the cache
//   ROWS_PER_BUFFER  rows in each of them, apart from the last
//   CACHE_ITEMS      the length of the cache
//   SKIPS_L1         1 if the device takes PTX, and has loads that go past its L1 cache

// With no DAG, the first buffer has the table and the second has the cache.
typedef struct {
    __global const uint4 *first, *second, *third, *fourth;
} Dag;

#if BUFFERS == 0

INLINE uint4 load_dag_words(const Dag *dag, uint entry, uint part)
{
    uint number = 4 * entry + part / 4, mix[16];
    begin_item(mix, dag->second, CACHE_ITEMS, number);
    mix_in_parents(mix, dag->second, CACHE_ITEMS, number);
    keccak_512(mix);
    return quarter_of(mix, part % 4);
}

#else

INLINE uint4 load_dag_words(const Dag *dag, uint entry, uint part)
{
    uint number = BUFFERS == 1 ? 0 : entry / ROWS_PER_BUFFER;
    __global const uint4 *buffer =
        number == 0 ? dag->first : number == 1 ? dag->second : number == 2 ? dag->third : dag->fourth;
    // Pieces can be counted in 32 bits, but bytes cannot.
    __global const uint4 *address = buffer + ((entry - number * ROWS_PER_BUFFER) * 16 + part);
#if SKIPS_L1
    // No row is read twice, so it should push nothing out of the L1 cache.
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
