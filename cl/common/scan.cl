// What every search is given, and how it reports.
//
// Set by the host:
//   FIND_CAPACITY  nonces that fit in the result buffer

typedef struct {
    uint header[32];  // little-endian words; the nonce's own word is ignored
    uint midstate[8]; // SHA-256 state after the header's first 64 bytes
    uint target[8];   // least significant word first
    uint first_nonce;
    uint count;
} Scan;

// `digest` is a SHA-256 state. Its bytes are compared as a little-endian number.
INLINE bool meets_target(const uint *digest, const Scan *scan)
{
    bool at_most = true;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        uint word = swap_bytes(digest[i]);
        at_most = word == scan->target[i] ? at_most : word < scan->target[i];
    }
    return at_most;
}

// finds[0] counts finds, stored or not, so the host sees an overflow and rescans.
INLINE void report_find(__global uint *finds, uint nonce)
{
    uint slot = atomic_inc(finds);
    if (slot < FIND_CAPACITY)
        finds[1 + slot] = nonce;
}

// After an overflow the rest of a launch is of no use. The host fakes one to end a launch whose job is void.
INLINE bool has_overflowed(volatile __global const uint *finds)
{
    return finds[0] > FIND_CAPACITY;
}
