// ProgPoW's cached part of the DAG: its first 16 KiB, which each work-group keeps in local memory.
//
// Random loads from it cause bank conflicts, which limit a fast card as much as its memory bandwidth does. Copies
// that are interleaved word by word give each few work-items their own banks. Eight copies are 1% faster than one on
// an H100.
//
// Set by the host:
//   GROUP_SIZE    work-items in a work-group
//   TABLE_COPIES  copies in local memory: 1, 2, 4 or 8
//   NVIDIA_PTX    1 to use inline PTX

#define DAG_CACHE_WORDS 4096

// This points to the first word of the copy that a work-item uses.
typedef __local const uint *DagCache;

INLINE DagCache load_dag_cache(__local uint *copies, __global const uint *dag)
{
    for (uint i = get_local_id(0); i < DAG_CACHE_WORDS * TABLE_COPIES; i += GROUP_SIZE)
        copies[i] = dag[i / TABLE_COPIES];
    barrier(CLK_LOCAL_MEM_FENCE);
    return copies + get_local_id(0) % TABLE_COPIES;
}

INLINE uint cache_load(DagCache c_dag, uint at)
{
#if NVIDIA_PTX
    // The compiler would spend four instructions on the address, and this takes two.
    uint word, address = (size_t)c_dag;
#if TABLE_COPIES >= 4
    // A dot product with the low half of a word masks it on the multiplier, which spares the busy ALU. Every card that
    // has room for so many copies has this instruction.
    asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(address) : "r"(at << 4), "r"(TABLE_COPIES / 4));
#else
    address = multiply_add(at % DAG_CACHE_WORDS, sizeof(uint) * TABLE_COPIES, address);
#endif
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(address));
    return word;
#else
    return c_dag[at % DAG_CACHE_WORDS * TABLE_COPIES];
#endif
}
