// Transforms the rows, multiplies point by point, and transforms them back.
//
// A complex point holds two real words, so frequency f needs frequency -f as well. A group therefore takes a row and
// the conjugate of its mirror row. Both then go through the same steps, and each item ends up with matching points.

#define ROWS (HEIGHT * PASS_1 * PASS_2)
// After the outer turns come, for each point of the inner stage, the row's share of its turn, less 1.
#define ROW_TWIDDLES (OUTER_TWIDDLES + INNER)

typedef enum { SQUARE, FORWARD_ONLY, MULTIPLY } Operation;

INLINE global Complex *first_input(global Complex *spectrum, uint frequency, uint butterfly) {
    if (butterfly % 2) frequency = (ROWS - frequency) % ROWS;
    uint piece = frequency / HEIGHT % PASS_1 * PASS_2 + frequency / HEIGHT / PASS_1;
    return spectrum + point_index(row_of(frequency), piece * LENGTH + first_point(butterfly));
}

INLINE void load_rows(global Complex *spectrum, uint frequency, global const Complex *twiddles, local Complex *tiles) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        global const Complex *first = first_input(spectrum, frequency, butterfly);
        Complex x[RADIX_1];
        EACH(i, RADIX_1) x[i] = first[point_index(0, i * FIRST_STRIDE)];
        EACH(i, RADIX_1) {
            if (butterfly % 2) x[i] = conjugate(x[i]);
            if (i > 0) x[i] = cmul(x[i], twiddles[i]);
        }
        first_stage(tiles, butterfly, x);
    }
}

INLINE void store_rows(global Complex *spectrum, uint frequency, local const Complex *twiddles, local Complex *tiles) {
    bool is_own_mirror = 2 * frequency % ROWS == 0;
    EACH_BUTTERFLY(butterfly, RADIX_1) if (butterfly % 2 == 0 || !is_own_mirror) {
        global Complex *first = first_input(spectrum, frequency, butterfly);
        Complex x[RADIX_1];
        inverse_first_stage(tiles, butterfly, x);
        EACH(i, RADIX_1) {
            if (i > 0) x[i] = cmul(x[i], conjugate(twiddles[i]));
            first[point_index(0, i * FIRST_STRIDE)] = butterfly % 2 ? conjugate(x[i]) : x[i];
        }
    }
}

// The points are E + iO and E - iO, where E and O belong to the even and the odd words. Their plain products would
// take the product of two odd words times -1, where it is due times `root`, the root for a move by two words.
INLINE void multiply_points(Complex *point, Complex *mirror, Complex factor, Complex mirror_factor, Complex root) {
    Complex scale = fma(root, (Complex)-0.25, (Complex)(-0.25, 0));
    Complex correction = cmul(cmul(*point - *mirror, factor - mirror_factor), scale);
    *point = cfma(*point, factor, correction);
    *mirror = cfma(*mirror, mirror_factor, correction);
}

INLINE void convolve_rows(Operation operation, global Complex *spectrum, global Complex *multiplier,
                          global const Complex *row_twiddles, global const Complex *inner_twiddles,
                          local Complex *tiles, local Complex *twiddles) {
    uint frequency = get_group_id(0);
    row_twiddles += frequency * ROW_TWIDDLES;
    multiplier += frequency * 2 * LENGTH + local_id();
    EACH_IN_GROUP(i, ROW_TWIDDLES) twiddles[i] = row_twiddles[i];
    load_rows(spectrum, frequency, row_twiddles, tiles);
    // In a row that is its own mirror, one item will overwrite what another has read.
    barrier(CLK_GLOBAL_MEM_FENCE);
    middle_stages(tiles, twiddles);
    if (local_id() < TILES) {
        Complex own_twiddles[INNER], lines[2][INNER];
        EACH(i, INNER) {
            Complex common = inner_twiddles[i * TILES + local_id()];
            own_twiddles[i] = cfma(common, twiddles[OUTER_TWIDDLES + i], common);
        }
        inner_stage(tiles, own_twiddles, lines);
        EACH(i, INNER) {
            Complex *point = &lines[0][i], *mirror = &lines[1][i], root = mul_root(own_twiddles[1], INNER, i);
            global Complex *factor = multiplier + i * TILES, *mirror_factor = factor + LENGTH;
            if (operation == SQUARE) multiply_points(point, mirror, *point, *mirror, root);
            if (operation == MULTIPLY) multiply_points(point, mirror, *factor, *mirror_factor, root);
            if (operation == FORWARD_ONLY) *factor = *point, *mirror_factor = *mirror;
        }
        if (operation != FORWARD_ONLY) inverse_inner_stage(tiles, own_twiddles, lines);
    }
    if (operation == FORWARD_ONLY) return;
    inverse_middle_stages(tiles, twiddles, true);
    store_rows(spectrum, frequency, twiddles, tiles);
}

#define ROWS_KERNEL(name, operation) \
    GROUP_KERNEL name( \
        global Complex *restrict spectrum, global Complex *restrict multiplier, \
        global const Complex *restrict row_twiddles, global const Complex *restrict inner_twiddles) { \
        local Complex tiles[TILES * TILE_STRIDE], twiddles[ROW_TWIDDLES]; \
        convolve_rows(operation, spectrum, multiplier, row_twiddles, inner_twiddles, tiles, twiddles); \
    }

ROWS_KERNEL(square_rows, SQUARE)
// Keeps the transform of a factor for `multiply_rows`.
ROWS_KERNEL(hold_rows, FORWARD_ONLY)
ROWS_KERNEL(multiply_rows, MULTIPLY)
