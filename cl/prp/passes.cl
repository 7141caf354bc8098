// One stage of the rows' transform through global memory, for rows that are too long for local memory.
//
// Each row is in PIECES pieces so far, and this cuts each into RADIX, which are SPAN columns long.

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
    if (!is_inverse) transform(RADIX, x);
    EACH(i, RADIX) spectrum[point_index(0, i * SPAN)] = x[i];
}

kernel void split_rows(global Complex *restrict spectrum, global const Complex *restrict twiddles) {
    row_pass(spectrum, twiddles, false);
}

kernel void join_rows(global Complex *restrict spectrum, global const Complex *restrict twiddles) {
    row_pass(spectrum, twiddles, true);
}
