// Transforms the rows, multiplies point by point, and transforms them back.
//
// A complex point holds two real words, so frequency f needs frequency -f as well. A group therefore takes a row and
// the conjugate of its mirror row. Both then go through the same steps, and each item ends up with matching points.

#define ROWS (HEIGHT * PASS_1 * PASS_2)
// After the outer turns come, for each point of the inner stage, the row's share of its turn, less 1.
#define ROW_TURNS (OUTER_TURNS + INNER)

typedef enum { SQUARE, HOLD, MULTIPLY } Operation;

FOLDED global Complex *first_of(global Complex *spectrum, uint frequency, uint butterfly) {
    if (butterfly % 2) frequency = (ROWS - frequency) % ROWS;
    uint piece = frequency / HEIGHT % PASS_1 * PASS_2 + frequency / HEIGHT / PASS_1;
    return spectrum + spot(row_of(frequency), piece * LENGTH + first_point(butterfly));
}

FOLDED void rows_in(global Complex *spectrum, uint frequency, global const Complex *turns, local Complex *cells) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        global const Complex *first = first_of(spectrum, frequency, butterfly);
        Complex x[RADIX_1];
        EACH(i, RADIX_1) x[i] = first[spot(0, i * FIRST_SPAN)];
        EACH(i, RADIX_1) {
            if (butterfly % 2) x[i] = conjugate(x[i]);
            if (i > 0) x[i] = times(x[i], turns[i]);
        }
        first_stage(cells, butterfly, x);
    }
}

FOLDED void rows_out(global Complex *spectrum, uint frequency, local const Complex *turns, local Complex *cells) {
    bool is_own_mirror = 2 * frequency % ROWS == 0;
    EACH_BUTTERFLY(butterfly, RADIX_1) if (butterfly % 2 == 0 || !is_own_mirror) {
        global Complex *first = first_of(spectrum, frequency, butterfly);
        Complex x[RADIX_1];
        first_stage_back(cells, butterfly, x);
        EACH(i, RADIX_1) {
            if (i > 0) x[i] = times(x[i], conjugate(turns[i]));
            first[spot(0, i * FIRST_SPAN)] = butterfly % 2 ? conjugate(x[i]) : x[i];
        }
    }
}

// The points are E + iO and E - iO, where E and O belong to the even and the odd words. Their plain products would
// take the product of two odd words times -1, where it is due times `shift`, the root for a move by two words.
FOLDED void multiply_points(Complex *point, Complex *mirror, Complex factor, Complex mirror_factor, Complex shift) {
    Complex weight = fma(shift, (Complex)-0.25, (Complex)(-0.25, 0));
    Complex correction = times(times(*point - *mirror, factor - mirror_factor), weight);
    *point = times_plus(*point, factor, correction);
    *mirror = times_plus(*mirror, mirror_factor, correction);
}

FOLDED void work_on_rows(Operation operation, global Complex *spectrum, global Complex *held,
                         global const Complex *row_turns, global const Complex *inner_turns, local Complex *cells,
                         local Complex *turns) {
    uint frequency = get_group_id(0);
    row_turns += frequency * ROW_TURNS;
    held += frequency * 2 * LENGTH + item();
    EACH_SHARE(i, ROW_TURNS) turns[i] = row_turns[i];
    rows_in(spectrum, frequency, row_turns, cells);
    // In a row that is its own mirror, one item will overwrite what another has read.
    barrier(CLK_GLOBAL_MEM_FENCE);
    middle_stages(cells, turns);
    if (item() < TEAM) {
        Complex own_turns[INNER], lines[2][INNER];
        EACH(i, INNER) {
            Complex common = inner_turns[i * TEAM + item()];
            own_turns[i] = times_plus(common, turns[OUTER_TURNS + i], common);
        }
        inner_stage(cells, own_turns, lines);
        EACH(i, INNER) {
            Complex *point = &lines[0][i], *mirror = &lines[1][i], shift = turned(own_turns[1], INNER, i);
            global Complex *factor = held + i * TEAM, *mirror_factor = factor + LENGTH;
            if (operation == SQUARE) multiply_points(point, mirror, *point, *mirror, shift);
            if (operation == MULTIPLY) multiply_points(point, mirror, *factor, *mirror_factor, shift);
            if (operation == HOLD) *factor = *point, *mirror_factor = *mirror;
        }
        if (operation != HOLD) inner_stage_back(cells, own_turns, lines);
    }
    if (operation == HOLD) return;
    middle_stages_back(cells, turns, true);
    rows_out(spectrum, frequency, turns, cells);
}

#define ROWS_KERNEL(name, operation) \
    GROUP_KERNEL name( \
        global Complex *restrict spectrum, global Complex *restrict held, global const Complex *restrict row_turns, \
        global const Complex *restrict inner_turns) { \
        local Complex cells[TEAM * CELL_STRIDE], turns[ROW_TURNS]; \
        work_on_rows(operation, spectrum, held, row_turns, inner_turns, cells, turns); \
    }

ROWS_KERNEL(square_rows, SQUARE)
// Keeps the transform of a factor for `multiply_rows`.
ROWS_KERNEL(hold_rows, HOLD)
ROWS_KERNEL(multiply_rows, MULTIPLY)
