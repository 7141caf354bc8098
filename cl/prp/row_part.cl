// What iterations.cl calls of an arithmetic's rows.cl. The host gives this name a prefix for each plane.

INLINE void square_row(uint frequency, global void *spectrum, global const void *row_twiddles,
                       global const void *inner_twiddles, local void *memory) {
    local Packed *tiles = memory;
    convolve_rows(SQUARE, frequency, spectrum, spectrum, row_twiddles, inner_twiddles, tiles,
                  (local Twiddle *)(tiles + TILES * TILE_STRIDE));
}
