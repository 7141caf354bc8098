// RSHash's main loop, the walk, which mixes data-dependent reads of the pad into the scratch buffer. The names q and
// x, and the letters of steps a to g, are those of docs/rshash.md.

// Returns q mod m. GPUs have no 64-bit division, so this weights three 22-bit limbs modulo m, and takes one 32-bit
// remainder of their sum.
INLINE uint modulo(ulong q, const uint m)
{
    uint low = (uint)q & PAD_MASK, middle = (uint)(q >> 22) & PAD_MASK, high = (uint)(q >> 44);
    return (low + middle * (uint)((1UL << 22) % m) + high * (uint)((1UL << 44) % m)) % m;
}

// Returns q mod 160 / 32, which is q / 32 mod 5, in fewer steps than `modulo` takes. Modulo 5, the high word weighs 3,
// and its low four bits weigh as much as the others. For any n, the product (n + 1) * FIFTH has n mod 5 whole fifths
// of 2^32.
INLINE uint row_of_160(ulong q)
{
    const uint FIFTH = 0xffffffff / 5;
    uint high = q >> 32, fraction = multiply_add((uint)q >> 5, FIFTH, FIFTH);
    return mul_hi(multiply_add(high >> 4, -45 * FIFTH, multiply_add(high, 3 * FIFTH, fraction)), 5u);
}

// Returns q mod 320 / 32, which has the same parity as q / 32.
INLINE uint row_of_320(ulong q)
{
    uint row = row_of_160(q);
    return (row ^ (uint)q >> 5) & 1 ? row + 5 : row;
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

INLINE void step_f_write(Scratch w, ulong q)
{
    xor_unaligned(w, modulo(q, 316), (uint)(q >> 24));
}

// Overwrites `digest`.
//
// Each read of the pad waits for the one before, so as little as possible stands between them. What a step writes to
// the scratch buffer is passed on in registers, and is stored while the next read is under way.
INLINE void walk(Scratch w, ulong q, uint *digest, const Pad *pad)
{
    uint end = 512 + (pad_byte(pad, (uint)q + *scratch_byte(w, 300)) >> 3);
    uint x = 1;
    uint2 pair_a = pad_pair(pad, (uint)q);
    rotate_digest(digest, 1);
    while (x < end) {
        q += word_in_pair(pair_a, (uint)q);

        uint increment = (q & 0x87878700) != 0, row = row_of_320(q);
        uchar byte = *scratch_row_byte(w, row_of_160(q), q) + (row == row_of_160(q) ? increment : 0);
        uint byte_b = pad_byte(pad, (uint)q + byte);
        *scratch_row_byte(w, row, q) += increment;
        q -= byte_b;

        q += pad_step_c(pad, (uint)q);

        q += pad_word(pad, (uint)q + *scratch_row_byte(w, row_of_160(q), q)); // d

        // Of the four bytes at q mod 256, only the first can be the one at q mod 320.
        increment = (q & 0xf0000000) != 0, row = row_of_320(q);
        uint offset = read_unaligned(w, (uint)q & 255);
        offset = bitselect(offset, offset + increment, row == (uint)q / 32 % 8 ? 255u : 0u);
        uint word_e = pad_word(pad, offset);
        *scratch_row_byte(w, row, q) += increment;

        // Step f's read starts speculatively, alongside step e's. From x = 200 on, step e changes that address by at
        // most a carry. Before that the guess is wrong, but it still brings step f's part of the pad into the L1
        // cache.
        uint byte_f = *scratch_byte(w, x % 200);
        PadWindow guess = pad_window(pad, (uint)(q >> 32) + byte_f);
        uint bytes_g[2] = {pad->tables->squares[x], pad->tables->squares[x + 1]};
        q += word_e;
        byte = digest[0] ^ (uint)q;

        q += guessed_pad_word(pad, guess, (uint)(q >> 32) + (x < 200 ? byte : byte_f)); // f
        ulong q_at_f = q;
        uint stride = (uint)q % 8 == 3;

        q -= stride ? bytes_g[1] : bytes_g[0];
        pair_a = pad_pair(pad, (uint)q);
        *scratch_byte(w, x % 320) = byte;
        step_f_write(w, q_at_f);
        stride += 1 + ((uint)q % 8 == 1);
        x += stride;
        rotate_digest(digest, stride);
    }
}
