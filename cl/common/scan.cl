// The arguments and the result buffer that all mining kernels share. A scan is one launch over a range of nonces, and
// a find is a nonce whose hash meets the target.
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

// finds[0] counts every find, even one that does not fit, so the host notices an overflow and scans the range again.
INLINE void report_find(__global uint *finds, uint nonce)
{
    uint slot = atomic_inc(finds);
    if (slot < FIND_CAPACITY)
        finds[1 + slot] = nonce;
}

// The host discards a launch that has overflowed, so a kernel may stop early. The host also fakes an overflow to
// abort a launch whose job is stale.
INLINE bool has_overflowed(volatile __global const uint *finds)
{
    return finds[0] > FIND_CAPACITY;
}
