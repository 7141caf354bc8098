// Transforms the columns back to words, carries, and transforms them again.
//
// A carry goes from each column to the next, so a group takes a run of neighbouring pairs, one after the other, and
// keeps the carries in its registers. Only a run's first pair, the seam, needs another group's carries. Its words are
// put aside, and the next kernel finishes it. So no group ever waits for another.

#define RUNS ((PAIRS + RUN - 1) / RUN)

FOLDED uint own_row(uint i) {
    return item() + i * TEAM;
}

FOLDED void columns_in(global const Complex *spectrum, uint pair, local Complex *cells) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        Complex x[RADIX_1];
        global const Complex *column = spectrum + spot(0, 2 * pair + butterfly % 2);
        EACH(i, RADIX_1) x[i] = column[spot(first_point(butterfly) + i * FIRST_SPAN, 0)];
        first_stage(cells, butterfly, x);
    }
}

FOLDED void columns_out(global Complex *spectrum, uint pair, local Complex *cells) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        Complex x[RADIX_1];
        first_stage_back(cells, butterfly, x);
        global Complex *column = spectrum + spot(0, 2 * pair + butterfly % 2);
        EACH(i, RADIX_1) column[spot(first_point(butterfly) + i * FIRST_SPAN, 0)] = x[i];
    }
}

FOLDED void read_inner_turns(global const Complex *turns, Complex *own) {
    EACH(i, INNER) own[i] = turns[OUTER_TURNS + own_row(i)];
}

// With `lands`, all the words go to `number`, and the spectrum is spent.
GROUP_KERNEL carry_columns(Exponent p, uint lands, global Complex *restrict spectrum, global int4 *restrict number,
                           global int4 *restrict seams, global long *restrict run_carries,
                           global const Complex *restrict all_turns, global const double2 *restrict weights) {
    local Complex cells[TEAM * CELL_STRIDE], turns[OUTER_TURNS];
    EACH_SHARE(i, OUTER_TURNS) turns[i] = all_turns[i];
    uint run = get_group_id(0), seam = run * RUN, end = min(seam + RUN, (uint)PAIRS);
    long carries[INNER] = {0};
    for (uint pair = seam; pair < end; pair++) {
        bool goes_on = pair != seam && !lands;
        columns_in(spectrum, pair, cells);
        middle_stages(cells, turns);
        if (item() < TEAM) {
            // It is 0. A compiler that knew it would read the tables once, and spill them from its registers.
            uint zero = (pair & p.narrow_bits) >> 8;
            Complex own_turns[INNER], lines[2][INNER];
            read_inner_turns(all_turns + zero, own_turns);
            inner_stage(cells, own_turns, lines);
            global int4 *aside = pair == seam ? seams + run * HEIGHT : number + pair;
            float error = 0;
            EACH(i, INNER) {
                uint row = own_row(i) + zero;
                int4 quad = take_quad(p, row, pair, weights, lines[0][i], lines[1][i], carries + i, &error);
                if (!goes_on) aside[own_row(i) * (pair == seam ? 1 : PAIRS)] = quad;
                put_quad(p, row, pair, weights, quad, &lines[0][i], &lines[1][i]);
            }
            if (MEASURES_ROUNDING) atomic_max((global uint *)(run_carries + RUNS * HEIGHT), as_uint(error));
            if (goes_on) {
                read_inner_turns(all_turns + 2 * zero, own_turns);
                inner_stage_back(cells, own_turns, lines);
            }
        }
        middle_stages_back(cells, turns, goes_on);
        if (goes_on) columns_out(spectrum, pair, cells);
    }
    if (item() < TEAM) EACH(i, INNER) run_carries[run * HEIGHT + own_row(i)] = carries[i];
}

// The end of a row carries into the next row, and the end of the last row into the first, as 2^p is 1.
FOLDED int4 mended_seam(Exponent p, uint run, uint row, global const int4 *seams, global const long *run_carries) {
    uint before = run > 0 ? (run - 1) * HEIGHT + row : (RUNS - 1) * HEIGHT + (row > 0 ? row : HEIGHT) - 1;
    return with_carry(p, row, run * RUN, seams[run * HEIGHT + row], run_carries[before]);
}

// Transforms every pair of `number` if it `lifts`, and otherwise the seams that `carry_columns` has left.
GROUP_KERNEL start_columns(Exponent p, uint lifts, global Complex *restrict spectrum,
                           global const int4 *restrict number, global const int4 *restrict seams,
                           global const long *restrict run_carries, global const Complex *restrict all_turns,
                           global const double2 *restrict weights) {
    local Complex cells[TEAM * CELL_STRIDE], turns[OUTER_TURNS];
    EACH_SHARE(i, OUTER_TURNS) turns[i] = all_turns[i];
    uint group = get_group_id(0), pair = lifts ? group : group * RUN;
    if (item() < TEAM) {
        int4 quads[INNER];
        if (lifts) EACH(i, INNER) quads[i] = number[own_row(i) * PAIRS + pair];
        else EACH(i, INNER) quads[i] = mended_seam(p, group, own_row(i), seams, run_carries);
        Complex own_turns[INNER], lines[2][INNER];
        EACH(i, INNER) put_quad(p, own_row(i), pair, weights, quads[i], &lines[0][i], &lines[1][i]);
        read_inner_turns(all_turns, own_turns);
        inner_stage_back(cells, own_turns, lines);
    }
    middle_stages_back(cells, turns, true);
    columns_out(spectrum, pair, cells);
}

// Completes a number that has landed.
kernel void land_seams(Exponent p, global int4 *restrict number, global const int4 *restrict seams,
                       global const long *restrict run_carries) {
    uint run = get_global_id(0) / HEIGHT, row = get_global_id(0) % HEIGHT;
    if (run < RUNS) number[row * PAIRS + run * RUN] = mended_seam(p, run, row, seams, run_carries);
}
