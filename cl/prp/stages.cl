// The transform of two lines at once by one group, in up to three outer stages and an inner one.
//
// A line has LENGTH = RADIX_1 * RADIX_2 * RADIX_3 * INNER points. The first stage reads global memory. The others work
// in place on TEAM cells of local memory, and each cell holds INNER points of both lines. For the inner stage, item t
// takes cell t, and so gets the frequencies t, t + TEAM, t + 2 TEAM and so on of both lines in its registers. The way
// back is the mirror image, so nothing is ever sorted.
//
// A stage turns its points before it transforms them, by angles that depend only on the digits of the frequency that
// are known so far. Neighbouring items therefore share them, and a row's own frequency is just one more such digit.

#define TEAM (RADIX_1 * RADIX_2 * RADIX_3)
#define LENGTH (TEAM * INNER)
#define CELL (2 * INNER)
// The spare point spreads the cells over the banks.
#define CELL_STRIDE (CELL + 1)
#define FIRST_SPAN (LENGTH / RADIX_1)

// Where each stage's turns begin in a line's table.
#define TURNS_2 RADIX_1
#define TURNS_3 (TURNS_2 + (RADIX_2 > 1) * RADIX_1 * RADIX_2)
#define OUTER_TURNS (TURNS_3 + (RADIX_3 > 1) * TEAM)

// Deals the indices below `count` out among the items.
#define EACH_SHARE(index, count) \
    EACH(round, ((count) + GROUP_SIZE - 1) / GROUP_SIZE) \
    for (uint index = round * GROUP_SIZE + item(), once = 1; once && index < (count); once = 0)
#define EACH_BUTTERFLY(index, radix) EACH_SHARE(index, 2 * LENGTH / (radix))

// NVIDIA's compiler ignores the limit on registers in a kernel that states the size of its groups.
#if IS_NVIDIA
#define GROUP_KERNEL kernel void
#else
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif

// The bound lets the compiler drop the tests that every item passes.
FOLDED uint item(void) {
    return min((uint)get_local_id(0), GROUP_SIZE - 1u);
}

FOLDED void share_cells(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

// A butterfly of the first stage works on line `butterfly % 2`, at this point and each FIRST_SPAN after it.
FOLDED uint first_point(uint butterfly) {
    uint rest = butterfly / CELL;
    return (rest % RADIX_2 * RADIX_3 + rest / RADIX_2) * INNER + butterfly % CELL / 2;
}

// The first of a butterfly's points, which are `known` cells apart. That is the product of the earlier radices.
FOLDED local Complex *in_cells(local Complex *cells, uint butterfly, uint radix, uint known) {
    uint rest = butterfly / CELL;
    return cells + (rest % known + rest / known * known * radix) * CELL_STRIDE + butterfly % CELL;
}

FOLDED void first_stage(local Complex *cells, uint butterfly, Complex *x) {
    transform(RADIX_1, x);
    EACH(i, RADIX_1) in_cells(cells, butterfly, RADIX_1, 1)[i * CELL_STRIDE] = x[i];
}

FOLDED void first_stage_back(local Complex *cells, uint butterfly, Complex *x) {
    EACH(i, RADIX_1) x[i] = in_cells(cells, butterfly, RADIX_1, 1)[i * CELL_STRIDE];
    transform_back(RADIX_1, x);
}

FOLDED void middle_stage(local Complex *cells, local const Complex *turns, uint radix, uint known, bool is_back) {
    EACH_BUTTERFLY(butterfly, radix) {
        local Complex *own = in_cells(cells, butterfly, radix, known);
        local const Complex *own_turns = turns + butterfly / CELL % known * radix;
        Complex x[MOST_POINTS];
        EACH(i, radix) x[i] = own[i * known * CELL_STRIDE];
        if (is_back) transform_back(radix, x);
        EACH(i, radix) if (i > 0) x[i] = times(x[i], is_back ? conjugate(own_turns[i]) : own_turns[i]);
        if (!is_back) transform(radix, x);
        EACH(i, radix) own[i * known * CELL_STRIDE] = x[i];
    }
}

// All between the first stage and the inner one.
FOLDED void middle_stages(local Complex *cells, local const Complex *turns) {
    share_cells();
#if RADIX_2 > 1
    middle_stage(cells, turns + TURNS_2, RADIX_2, RADIX_1, false);
    share_cells();
#endif
#if RADIX_3 > 1
    middle_stage(cells, turns + TURNS_3, RADIX_3, RADIX_1 * RADIX_2, false);
    share_cells();
#endif
}

// Some compilers cannot take a barrier in a branch, so a group that has nothing to do here passes through as well.
FOLDED void middle_stages_back(local Complex *cells, local const Complex *turns, bool is_wanted) {
    share_cells();
#if RADIX_3 > 1
    if (is_wanted) middle_stage(cells, turns + TURNS_3, RADIX_3, RADIX_1 * RADIX_2, true);
    share_cells();
#endif
#if RADIX_2 > 1
    if (is_wanted) middle_stage(cells, turns + TURNS_2, RADIX_2, RADIX_1, true);
    share_cells();
#endif
}

FOLDED void inner_stage(local const Complex *cells, const Complex *turns, Complex lines[2][INNER]) {
    EACH(line, 2) {
        EACH(i, INNER) {
            Complex point = cells[item() * CELL_STRIDE + 2 * i + line];
            lines[line][i] = i > 0 ? times(point, turns[i]) : point;
        }
        transform(INNER, lines[line]);
    }
}

FOLDED void inner_stage_back(local Complex *cells, const Complex *turns, Complex lines[2][INNER]) {
    EACH(line, 2) {
        transform_back(INNER, lines[line]);
        EACH(i, INNER) {
            Complex point = lines[line][i];
            cells[item() * CELL_STRIDE + 2 * i + line] = i > 0 ? times(point, conjugate(turns[i])) : point;
        }
    }
}
