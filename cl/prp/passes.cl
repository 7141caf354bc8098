// One stage of the rows' transform through global memory, for rows that are too long for local memory.
//
// The forward pass splits each of a row's PIECES pieces into RADIX shorter ones, which rows.cl or another pass then
// transforms independently. The inverse pass joins them again.
//
// Set by the host:
//   HEIGHT  rows of the transform's matrix
//   RADIX   radix of this pass
//   PIECES  pieces that earlier passes have split each row into
//   SPAN    columns in each piece after this pass

INLINE void row_pass(global Spectrum *spectrum, global const Twiddle *twiddles, bool is_inverse) {
    uint id = get_global_id(0), frequency = id / 2 % HEIGHT, column = id / 2 / HEIGHT * 2 + id % 2;
    uint piece = column / SPAN;
    if (piece >= PIECES) return;
    size_t first = point_index(row_of(frequency), piece * RADIX * SPAN + column % SPAN);
    twiddles += piece * HEIGHT + frequency;
    Twiddle own_twiddles[RADIX];
    EACH(i, RADIX) own_twiddles[i] = twiddles[i * PIECES * HEIGHT];
    EACH(plane, PLANES) {
        Complex x[RADIX];
        EACH(i, RADIX) x[i] = load_point(plane, spectrum, first + point_index(0, i * SPAN));
        twiddled_dft(RADIX, x, own_twiddles, is_inverse);
        EACH(i, RADIX) store_point(plane, spectrum, first + point_index(0, i * SPAN), x[i]);
    }
}

kernel void forward_row_pass(global Spectrum *restrict spectrum, global const Twiddle *restrict twiddles) {
    row_pass(spectrum, twiddles, false);
}

kernel void inverse_row_pass(global Spectrum *restrict spectrum, global const Twiddle *restrict twiddles) {
    row_pass(spectrum, twiddles, true);
}
