// Transforms the columns back to words, carries, and transforms them again.
//
// A carry goes from each column to the next, so a group takes a run of neighbouring pairs, one after the other, and
// keeps the carries in its registers. Only a run's first pair, the seam, needs another group's carries. Its words are
// put aside, and the next kernel finishes it. With MENDS_AT_ONCE, that launch is saved: of the two groups that meet at
// a seam, the one that comes second finishes it. Either way, no group ever waits for another.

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

// The end of a row carries into the next row, and the end of the last row into the first, as 2^p is 1.
FOLDED int4 mended_seam(Exponent p, uint run, uint row, global const int4 *seams, global const long *run_carries) {
    uint before = run > 0 ? (run - 1) * HEIGHT + row : (RUNS - 1) * HEIGHT + (row > 0 ? row : HEIGHT) - 1;
    return with_carry(p, row, run * RUN, seams[run * HEIGHT + row], run_carries[before]);
}

FOLDED void start_pair(Exponent p, uint pair, const int4 *quads, global Complex *spectrum,
                       global const Complex *all_turns, global const double2 *weights, local Complex *cells,
                       local const Complex *turns, bool is_wanted) {
    if (is_wanted && item() < TEAM) {
        Complex own_turns[INNER], lines[2][INNER];
        EACH(i, INNER) put_quad(p, own_row(i), pair, weights, quads[i], &lines[0][i], &lines[1][i]);
        read_inner_turns(all_turns, own_turns);
        inner_stage_back(cells, own_turns, lines);
    }
    middle_stages_back(cells, turns, is_wanted);
    if (is_wanted) columns_out(spectrum, pair, cells);
}

// OpenCL 1.2 has no fence between groups, so the host asks for this only on NVIDIA's cards.
FOLDED void publish(void) {
#if IS_NVIDIA
    asm volatile("membar.gl;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

// For one item, once its whole group has written its half of a seam. Each launch adds two to the count.
FOLDED bool comes_second(global uint *arrivals) {
    publish();
    bool is_second = atomic_inc(arrivals) % 2;
    publish();
    return is_second;
}

// With `lands`, all the words go to `number`, and the spectrum is spent.
GROUP_KERNEL carry_columns(Exponent p, uint lands, global Complex *restrict spectrum, global int4 *restrict number,
                           global int4 *seams, global long *run_carries,
                           global const Complex *restrict all_turns, global const double2 *restrict weights) {
    local Complex cells[TEAM * CELL_STRIDE], turns[OUTER_TURNS];
    EACH_SHARE(i, OUTER_TURNS) turns[i] = all_turns[i];
#if MENDS_AT_ONCE
    // Whether this group is to finish its own seam, and that of the next run.
    local uint is_due[2];
    global uint *arrivals = (global uint *)(run_carries + RUNS * HEIGHT + 1);
#endif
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
#if MENDS_AT_ONCE
        // The barriers just above have seen the seam's words written.
        if (pair == seam && item() == 0) is_due[0] = !lands && comes_second(arrivals + run);
#endif
    }
    if (item() < TEAM) EACH(i, INNER) run_carries[run * HEIGHT + own_row(i)] = carries[i];
#if MENDS_AT_ONCE
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (item() == 0) is_due[1] = !lands && comes_second(arrivals + (run + 1) % RUNS);
#pragma unroll 1
    for (uint next = 0; next < 2; next++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        uint due = (run + next) % RUNS;
        int4 quads[INNER];
        if (is_due[next] && item() < TEAM) {
            EACH(i, INNER) quads[i] = mended_seam(p, due, own_row(i), seams, run_carries);
        }
        start_pair(p, due * RUN, quads, spectrum, all_turns, weights, cells, turns, is_due[next]);
    }
#endif
}

// Transforms every pair of `number` if it `lifts`, and otherwise the seams that `carry_columns` has left.
GROUP_KERNEL start_columns(Exponent p, uint lifts, global Complex *restrict spectrum,
                           global const int4 *restrict number, global const int4 *restrict seams,
                           global const long *restrict run_carries, global const Complex *restrict all_turns,
                           global const double2 *restrict weights) {
    local Complex cells[TEAM * CELL_STRIDE], turns[OUTER_TURNS];
    EACH_SHARE(i, OUTER_TURNS) turns[i] = all_turns[i];
    uint group = get_group_id(0);
    int4 quads[INNER];
    if (item() < TEAM) {
        if (lifts) EACH(i, INNER) quads[i] = number[own_row(i) * PAIRS + group];
        else EACH(i, INNER) quads[i] = mended_seam(p, group, own_row(i), seams, run_carries);
    }
    start_pair(p, lifts ? group : group * RUN, quads, spectrum, all_turns, weights, cells, turns, true);
}

// Completes a number that has landed.
kernel void land_seams(Exponent p, global int4 *restrict number, global const int4 *restrict seams,
                       global const long *restrict run_carries) {
    uint run = get_global_id(0) / HEIGHT, row = get_global_id(0) % HEIGHT;
    if (run < RUNS) number[row * PAIRS + run * RUN] = mended_seam(p, run, row, seams, run_carries);
}
