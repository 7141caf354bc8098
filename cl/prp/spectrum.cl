// Where the points lie between two kernels.
//
// They form a table of HEIGHT rows. Each pair of neighbouring columns is one piece of memory, and in it each row lies
// next to its mirror row. So a group that works on two columns reads a block, and one that works on two rows reads 64
// bytes at a time.

INLINE uint point_index(uint row, uint column) {
    uint slot = 2 * row < HEIGHT ? 2 * row : 2 * row == HEIGHT ? 1 : 2 * (HEIGHT - row) + 1;
    return column / 2 * (2 * HEIGHT) + 2 * slot + column % 2;
}

// The columns go through their transform backwards, so the rows are in the order of falling frequency.
INLINE uint row_of(uint frequency) {
    return (HEIGHT - frequency % HEIGHT) % HEIGHT;
}
