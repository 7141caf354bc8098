// The small functions from which everything else is made.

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

// Marsaglia's KISS99 generator.
typedef struct {
    uint z, w, j, c;
} Kiss;

INLINE Kiss kiss(uint p, uint q, uint r, uint s)
{
    Kiss random;
    random.z = fnv1a(FNV_BASIS, p);
    random.w = fnv1a(random.z, q);
    random.j = fnv1a(random.w, r);
    random.c = fnv1a(random.j, s);
    return random;
}

INLINE uint draw(Kiss *random)
{
    random->z = 36969 * (random->z & 0xffff) + (random->z >> 16);
    random->w = 18000 * (random->w & 0xffff) + (random->w >> 16);
    random->j ^= random->j << 17;
    random->j ^= random->j >> 13;
    random->j ^= random->j << 5;
    random->c = 69069 * random->c + 1234567;
    return (((random->z << 16) + random->w) ^ random->c) + random->j;
}
