// RSHash's main loop, the walk, which mixes data-dependent reads of the pad into the scratch buffer. The names q and
// x, and the letters of steps a to g, are those of docs/rshash.md.

// Returns q mod m. GPUs have no 64-bit division, so this weights three 22-bit limbs modulo m, and takes one 32-bit
// remainder of their sum.
INLINE uint modulo(ulong q, const uint m)
{
    uint low = (uint)q & PAD_MASK, middle = (uint)(q >> 22) & PAD_MASK, high = (uint)(q >> 44);
    return (low + middle * (uint)((1UL << 22) % m) + high * (uint)((1UL << 44) % m)) % m;
}

// Rotating the digest keeps byte x mod 64 at its front, so it needs no indexed read and can stay in registers. That
// leaves local memory for a fifth more work-items.
INLINE void rotate_digest(uint *digest, uint bytes)
{
    uint first = digest[0];
#pragma unroll
    for (int i = 0; i < 16; i++)
        digest[i] = funnel_right(i < 15 ? digest[(i + 1) & 15] : first, digest[i], bytes << 3);
}

INLINE uint step_f_offset(Scratch w, ulong q, uint x)
{
    return (uint)(q >> 32) + *scratch_byte(w, x % 200);
}

INLINE void step_f_write(Scratch w, ulong q)
{
    xor_unaligned(w, modulo(q, 316), (uint)(q >> 24));
}

// Overwrites `digest`.
INLINE void walk(Scratch w, ulong q, uint *digest, const Pad *pad)
{
    uint end = 512 + (pad_byte(pad, (uint)q + *scratch_byte(w, 300)) >> 3);
    uint x = 1, stride = 1;
    ulong q_at_f = 0; // so the first round writes nothing
    while (x < end) {
        q += pad_word(pad, (uint)q); // a
        // The previous round's write was put off until here, where it overlaps the latency of step a's read.
        step_f_write(w, q_at_f);
        rotate_digest(digest, stride);

        uint at = modulo(q, 320);
        uchar incremented = *scratch_byte(w, at) + ((q & 0x87878700) != 0), lower = *scratch_byte(w, min(at, at - 160));
        *scratch_byte(w, at) = incremented;

        // Both scratch bytes were read together and from one remainder, so step b's read can start sooner.
        q -= pad_byte(pad, (uint)q + (at < 160 ? incremented : lower)); // b

        q += pad_step_c(pad, (uint)q);

        q += pad_word(pad, (uint)q + *scratch_byte(w, modulo(q, 160))); // d
        *scratch_byte(w, modulo(q, 320)) += (q & 0xf0000000) != 0;

        uint word_e = pad_word(pad, read_unaligned(w, (uint)q & 255)); // e
        // Step f's read starts speculatively, alongside step e's. From x = 200 on, step e changes that address by at
        // most a carry. Before that the guess is wrong, but it still brings step f's part of the pad into the L1
        // cache.
        PadWindow guess = pad_window(pad, step_f_offset(w, q, x));
        q += word_e;
        *scratch_byte(w, x % 320) = (uchar)(digest[0] ^ (uint)q);

        q += guessed_pad_word(pad, guess, step_f_offset(w, q, x)); // f
        q_at_f = q;
        stride = (q & 7) == 3;

        q -= pad->tables->squares[x + stride]; // g
        stride += 1 + ((q & 7) == 1);
        x += stride;
    }
    step_f_write(w, q_at_f);
}
