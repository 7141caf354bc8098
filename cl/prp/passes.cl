// One stage of the rows' transform through global memory, for rows that are too long for local memory.
//
// Each row is in PIECES pieces so far, and this cuts each into RADIX, which are SPAN columns long.

FOLDED void pass(global Complex *spectrum, global const Complex *turns, bool is_back) {
    uint id = get_global_id(0), frequency = id / 2 % HEIGHT, column = id / 2 / HEIGHT * 2 + id % 2;
    uint piece = column / SPAN;
    if (piece >= PIECES) return;
    spectrum += spot(row_of(frequency), piece * RADIX * SPAN + column % SPAN);
    turns += piece * HEIGHT + frequency;
    Complex x[RADIX];
    EACH(i, RADIX) x[i] = spectrum[spot(0, i * SPAN)];
    if (is_back) transform_back(RADIX, x);
    EACH(i, RADIX) if (i > 0) {
        Complex turn = turns[i * PIECES * HEIGHT];
        x[i] = times(x[i], is_back ? conjugate(turn) : turn);
    }
    if (!is_back) transform(RADIX, x);
    EACH(i, RADIX) spectrum[spot(0, i * SPAN)] = x[i];
}

kernel void split_rows(global Complex *restrict spectrum, global const Complex *restrict turns) {
    pass(spectrum, turns, false);
}

kernel void join_rows(global Complex *restrict spectrum, global const Complex *restrict turns) {
    pass(spectrum, turns, true);
}
