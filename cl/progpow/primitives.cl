// ProgPoW's primitives: the FNV-1 and FNV-1a hashes, and the KISS99 random number generator.

#define FNV_BASIS 0x811c9dc5u
#define FNV_PRIME 0x01000193u

INLINE uint fnv1(uint a, uint b)
{
    return a * FNV_PRIME ^ b;
}

INLINE uint fnv1a(uint a, uint b)
{
    return (a ^ b) * FNV_PRIME;
}

// This is the state of Marsaglia's KISS99.
typedef struct {
    uint z, w, jsr, jcong;
} Kiss99;

INLINE Kiss99 kiss99_seed(uint p, uint q, uint r, uint s)
{
    Kiss99 random;
    random.z = fnv1a(FNV_BASIS, p);
    random.w = fnv1a(random.z, q);
    random.jsr = fnv1a(random.w, r);
    random.jcong = fnv1a(random.jsr, s);
    return random;
}

INLINE uint kiss99(Kiss99 *random)
{
    random->z = 36969 * (random->z & 0xffff) + (random->z >> 16);
    random->w = 18000 * (random->w & 0xffff) + (random->w >> 16);
    random->jsr ^= random->jsr << 17;
    random->jsr ^= random->jsr >> 13;
    random->jsr ^= random->jsr << 5;
    random->jcong = 69069 * random->jcong + 1234567;
    return (((random->z << 16) + random->w) ^ random->jcong) + random->jsr;
}
