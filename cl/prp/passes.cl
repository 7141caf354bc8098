// One stage of the rows' FFT through global memory, for rows that are too long for local memory.
//
// The forward pass splits each of a row's PIECES pieces into RADIX shorter ones, which rows.cl or another pass then
// transforms independently. The inverse pass joins them again.
//
// Set by the host:
//   HEIGHT  rows of the FFT's matrix
//   RADIX   radix of this pass
//   PIECES  pieces that earlier passes have split each row into
//   SPAN    columns in each piece after this pass

INLINE void row_pass(global Complex *spectrum, global const Complex *twiddles, bool is_inverse) {
    uint id = get_global_id(0), frequency = id / 2 % HEIGHT, column = id / 2 / HEIGHT * 2 + id % 2;
    uint piece = column / SPAN;
    if (piece >= PIECES) return;
    spectrum += point_index(row_of(frequency), piece * RADIX * SPAN + column % SPAN);
    twiddles += piece * HEIGHT + frequency;
    Complex x[RADIX];
    EACH(i, RADIX) x[i] = spectrum[point_index(0, i * SPAN)];
    if (is_inverse) inverse_dft(RADIX, x);
    EACH(i, RADIX) if (i > 0) {
        Complex twiddle = twiddles[i * PIECES * HEIGHT];
        x[i] = cmul(x[i], is_inverse ? conjugate(twiddle) : twiddle);
    }
    if (!is_inverse) dft(RADIX, x);
    EACH(i, RADIX) spectrum[point_index(0, i * SPAN)] = x[i];
}

kernel void forward_row_pass(global Complex *restrict spectrum, global const Complex *restrict twiddles) {
    row_pass(spectrum, twiddles, false);
}

kernel void inverse_row_pass(global Complex *restrict spectrum, global const Complex *restrict twiddles) {
    row_pass(spectrum, twiddles, true);
}
