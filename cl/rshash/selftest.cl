// Self-test kernels that output the bit operations and each stage of RSHash separately, so that the host can name the
// one that is wrong.
//
// Set by the host:
//   GROUP_SIZE  work-items in a work-group

// Each case has four words of input and twelve of output.
__kernel void selftest_bits(uint count, __global uint *results, __global const uint4 *cases)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    uint4 in = cases[index];
    ulong wide = upsample(in.y, in.x), rotated = rotate_right_64(rotate_right_64(wide, 32) + 1, 25);
    ulong sum = wide + in.z, difference = wide - in.z;
    __global uint *out = results + 12 * index;
    out[0] = rotate_right(in.x, in.w & 31);
    out[1] = (uint)rotated;
    out[2] = (uint)(rotated >> 32);
    out[3] = funnel_right(in.y, in.x, in.w);
    out[4] = funnel_right(in.y, in.x, 0);
    out[5] = funnel_right(in.y, in.x, 32);
    out[6] = (uint)(sum >> 32);
    out[7] = (uint)(difference >> 32);
    out[8] = row_of_160(wide) << 24 | row_of_320(wide) << 16 | modulo(wide, 316);
    out[9] = choose(in.x, in.y, in.z);
    out[10] = majority(in.x, in.y, in.z);
    out[11] = swap_bytes(in.x);
}

INLINE void copy_scratch(__global uint *out, Scratch w)
{
    for (uint i = 0; i < SCRATCH_WORDS; i++)
        out[i] = *scratch_word(w, i);
}

// For each nonce, this writes the digest, the scratch buffer after the fill and after the walk, and the hash.
__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void selftest_stages(const Scan scan, __global uint *results, __global const uchar *restrict pad_bytes,
                     __global const uint2 *restrict pad_pairs)
{
    __local uint header[32], group_words[GROUP_WORDS(GROUP_SIZE, LOCAL_WORDS)];
    __local PadTables tables;
    load_header(header, &scan);
    load_pad_tables(&tables, pad_bytes);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) >= scan.count)
        return;

    uint nonce = scan.first_nonce + get_global_id(0), digest[16], state[8], block[16];
    __global uint *out = results + get_global_id(0) * (16 + 2 * SCRATCH_WORDS + 8);
    uint private_words[SCRATCH_WORDS];
    Scratch w = own_scratch(group_words, private_words);
    Pad pad = {pad_bytes, pad_pairs, &tables};

    digest_header(digest, &scan, nonce);
    vstore16(vload16(0, digest), 0, out);
    begin_sha256(state, &scan, nonce, digest);
    fill(block, w, true, own_lookup(group_words), header, nonce, digest);
    copy_scratch(out + 16, w);
    walk(w, first_q(block), digest, &pad);
    copy_scratch(out + 16 + SCRATCH_WORDS, w);
    finish_sha256(state, w);
    for (int i = 0; i < 8; i++)
        out[16 + 2 * SCRATCH_WORDS + i] = swap_bytes(state[i]);
}
