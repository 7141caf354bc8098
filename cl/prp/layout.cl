// The layout of the transform's data in global memory, between two kernels.
//
// Each complex point holds two consecutive words of the number. As in the four-step FFT, the points form a matrix of
// HEIGHT rows, and the columns are transformed before the rows. The real-input FFT pairs frequency f with -f, so each
// row is processed together with its Hermitian partner, which is called its mirror row.
//
// Each pair of adjacent columns is contiguous, and within it each row lies next to its mirror row. So a work-group
// reads two columns as one block, and two rows in pieces of 64 bytes. On an H100, an iteration takes 4% longer with
// the rows in natural order, and 7 to 27% longer with four or eight columns interleaved.
//
// Set by the host:
//   HEIGHT          rows of the matrix, which is the length of a column's transform
//   WIDTH           columns of the matrix
//   PASS_1, PASS_2  radices of the passes of passes.cl, which split each row into pieces; 1 for no pass

// A piece counts as a row of its own.
#define ROWS (HEIGHT * PASS_1 * PASS_2)

INLINE size_t point_index(uint row, uint column) {
    uint slot = 2 * row < HEIGHT ? 2 * row : 2 * row == HEIGHT ? 1 : 2 * (HEIGHT - row) + 1;
    return column / 2 * (2 * HEIGHT) + 2 * slot + column % 2;
}

// Returns the row that holds a frequency. columns.cl transforms with the opposite sign, so row r holds frequency -r.
INLINE uint row_of(uint frequency) {
    return (HEIGHT - frequency % HEIGHT) % HEIGHT;
}

// Returns the index of a point in the piece that holds a frequency, or in its mirror, after the passes.
INLINE size_t piece_index(uint frequency, bool is_mirror, uint point) {
    if (is_mirror) frequency = (ROWS - frequency) % ROWS;
    uint piece = frequency / HEIGHT % PASS_1 * PASS_2 + frequency / HEIGHT / PASS_1;
    return point_index(row_of(frequency), piece * (WIDTH / PASS_1 / PASS_2) + point);
}

INLINE bool is_own_mirror(uint frequency) {
    return 2 * frequency % ROWS == 0;
}
