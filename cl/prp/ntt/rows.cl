// The row half of a squaring or multiplication by the NTT, in one plane: forward transform of the rows, pointwise
// product, and inverse transform of the rows, all in one kernel.
//
// As in fft/rows.cl, a work-group transforms a row and the conjugate of its mirror row with the same twiddles. In the
// M61 plane, local memory has room for only one of them, so they take turns and the other waits in registers.
//
// A row's factor of the inner twiddles depends only on a point's place in its tile, which the outer stages never
// change. So the first stage applies that factor, and all rows share one table of inner twiddles.
//
// Set by the host:
//   HAS_M61         1 for the M61 plane, and 0 for the M31 plane
//   LINES           1 if the row and its mirror take turns, or else 2
//   RADIX_1, INNER  radices of the first stage and of the inner stage
//   IS_PART         1 to leave out the kernels, in the program of iterations.cl

#define PLANE (HAS_M61 ? M61_PLANE : M31_PLANE)
// A row's table has the twiddles of its middle stages, those of the inverse first stage, which include the
// normalization, and those of the forward first stage. Only the last are not copied to local memory.
#define FIRST_TWIDDLES (RADIX_1 * INNER)
#define LOCAL_TWIDDLES (MIDDLE_TWIDDLES + FIRST_TWIDDLES)
#define ROW_TWIDDLES (LOCAL_TWIDDLES + FIRST_TWIDDLES)

typedef enum { SQUARE, FORWARD_ONLY, MULTIPLY } Operation;

// Returns the index of input `i` of a first-stage butterfly.
INLINE size_t row_index(uint frequency, bool is_mirror, uint butterfly, uint i) {
    // Only an even distance between two columns is the same distance in memory wherever it starts.
    uint distance = i * FIRST_STRIDE;
    return piece_index(frequency, is_mirror, first_point(butterfly) + distance % 2) + point_index(0, distance / 2 * 2);
}

INLINE void forward_lines(global const Spectrum *spectrum, uint frequency, uint turn,
                          global const Twiddle *first_twiddles, local const Twiddle *twiddles,
                          global const Twiddle *inner_twiddles, local Packed *tiles, Complex lines[LINES][INNER]) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        bool is_mirror = turn + butterfly % LINES;
        global const Twiddle *own = first_twiddles + butterfly / LINES % INNER;
        Complex x[RADIX_1];
        EACH(i, RADIX_1) x[i] = load_point(PLANE, spectrum, row_index(frequency, is_mirror, butterfly, i));
        if (is_mirror) EACH(i, RADIX_1) x[i] = lazy_conjugate(x[i]);
        EACH(i, RADIX_1) x[i] = mul_twiddle(x[i], own[i * INNER], false);
        first_stage(PLANE, tiles, butterfly, x);
    }
    middle_stages(PLANE, tiles, twiddles, true);
    if (has_tile()) {
        Twiddle own_twiddles[INNER];
        load_inner_twiddles(inner_twiddles, own_twiddles);
        inner_stage(PLANE, tiles, own_twiddles, lines);
    }
}

INLINE void inverse_lines(global Spectrum *spectrum, uint frequency, uint turn, local const Twiddle *twiddles,
                          global const Twiddle *inner_twiddles, local Packed *tiles, Complex lines[LINES][INNER]) {
    if (has_tile()) {
        Twiddle own_twiddles[INNER];
        load_inner_twiddles(inner_twiddles, own_twiddles);
        inverse_inner_stage(PLANE, tiles, own_twiddles, lines);
    }
    inverse_middle_stages(PLANE, tiles, twiddles, true);
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        bool is_mirror = turn + butterfly % LINES;
        if (is_mirror && is_own_mirror(frequency)) continue;
        local const Twiddle *own = twiddles + MIDDLE_TWIDDLES + butterfly / LINES % INNER;
        Complex x[RADIX_1];
        inverse_first_stage(PLANE, tiles, butterfly, x);
        EACH(i, RADIX_1) x[i] = mul_twiddle(x[i], own[i * INNER], true);
        if (is_mirror) EACH(i, RADIX_1) x[i] = conjugate(x[i]);
        EACH(i, RADIX_1) store_point(PLANE, spectrum, row_index(frequency, is_mirror, butterfly, i), x[i]);
    }
}

// Returns a b - c for reduced points, and twice that in the M61 plane.
INLINE Complex product(Operation operation, Complex a, Complex b, Complex c) {
    long2 m61 = operation == SQUARE ? m61_square(m61_of(a), m61_of(c)) : m61_mul(m61_of(a), m61_of(b), m61_of(c));
    return reduce_m31(planes(m61, m31_mul(m31_of(a), m31_of(b)) - m31_of(c)));
}

// The pointwise product of a real-input transform, which fft/rows.cl explains. Its root is `twiddle` times a power of
// the inner stage's root of unity.
INLINE void multiply_points(Operation operation, Complex *point, Complex *mirror, Complex factor, Complex mirror_factor,
                            Twiddle twiddle, uint power) {
    Complex zero = planes((long2)0, (int2)0);
    Complex odd = product(operation, reduce(sub(*point, *mirror)), reduce(sub(factor, mirror_factor)), zero);
    Complex shifted = mul_twiddle(mul_root(odd, INNER, power), twiddle, false);
    // This divides by 4, and undoes the doubling in the M61 plane.
    Complex correction = rotate_planes(reduce_m31(add(odd, shifted)), 3, 2);
    *point = product(operation, *point, factor, correction);
    *mirror = product(operation, *mirror, mirror_factor, correction);
}

// Works on output `i` of the inner stage, in the row and in its mirror.
INLINE void convolve_points(Operation operation, Complex *point, Complex *mirror, global Spectrum *multiplier,
                            uint frequency, Twiddle twiddle, uint i) {
    size_t place = frequency * 2 * LENGTH + i * TILES + local_id();
    *point = reduce(*point), *mirror = reduce(*mirror);
    if (operation == FORWARD_ONLY) {
        store_point(PLANE, multiplier, place, *point);
        store_point(PLANE, multiplier, place + LENGTH, *mirror);
    } else {
        Complex factor = operation == SQUARE ? *point : load_point(PLANE, multiplier, place);
        Complex mirror_factor = operation == SQUARE ? *mirror : load_point(PLANE, multiplier, place + LENGTH);
        multiply_points(operation, point, mirror, factor, mirror_factor, twiddle, i);
    }
}

// The tables are not `restrict`, or the compiler would keep the twiddles of one turn in registers for the next. The
// turns are not unrolled, which keeps the kernel within the instruction cache.
INLINE void convolve_rows(Operation operation, uint frequency, global Spectrum *spectrum, global Spectrum *multiplier,
                          global const Twiddle *row_twiddles, global const Twiddle *inner_twiddles,
                          local Packed *tiles, local Twiddle *twiddles) {
    row_twiddles += frequency * ROW_TWIDDLES;
    EACH_IN_GROUP(i, LOCAL_TWIDDLES) twiddles[i] = row_twiddles[i];
    global const Twiddle *first_twiddles = row_twiddles + LOCAL_TWIDDLES;
    Complex lines[2][INNER] = {{0}};
#pragma unroll 1
    for (uint turn = 0; turn < 2 / LINES; turn++) {
        EACH(i, INNER) lines[0][i] = lines[1][i];
        forward_lines(spectrum, frequency, turn, first_twiddles, twiddles, inner_twiddles, tiles, lines + 2 - LINES);
        // If a row is its own mirror, one work-item will overwrite points that another has read.
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    if (has_tile()) {
        Twiddle twiddle = join_twiddles(first_twiddles[1], inner_twiddles[TILES + local_id()]);
        REPEAT(i, INNER, convolve_points(operation, &lines[0][i], &lines[1][i], multiplier, frequency, twiddle, i))
    }
    if (operation == FORWARD_ONLY) return;
#pragma unroll 1
    for (uint turn = 0; turn < 2 / LINES; turn++) {
        inverse_lines(spectrum, frequency, turn, twiddles, inner_twiddles, tiles, lines);
        EACH(i, INNER) lines[0][i] = lines[1][i];
        local_barrier();
    }
}

#define ROWS_KERNEL(name, operation) \
    GROUP_KERNEL name(global Spectrum *spectrum, global Spectrum *multiplier, global const Twiddle *row_twiddles, \
                      global const Twiddle *inner_twiddles) { \
        local Packed tiles[TILES * TILE_STRIDE]; \
        local Twiddle twiddles[LOCAL_TWIDDLES]; \
        convolve_rows(operation, get_group_id(0), spectrum, multiplier, row_twiddles, inner_twiddles, tiles, \
                      twiddles); \
    }

#if !IS_PART
ROWS_KERNEL(square_rows, SQUARE)
// Stores the forward transform of one operand in `multiplier`, for `multiply_rows`.
ROWS_KERNEL(forward_rows, FORWARD_ONLY)
ROWS_KERNEL(multiply_rows, MULTIPLY)
#endif
