// How Crandall and Fagin's irrational-base discrete weighted transform (IBDWT) cuts a number into words.
//
// Of N words, word j starts at bit ceil(p j / N), so a word is either little, with floor(p / N) bits, or big, with
// one more. Its weight is 2^frac, where frac = ceil(p j / N) - p j / N. With these weights, a cyclic convolution is a
// product modulo 2^p - 1. Words are balanced (signed), which keeps the sums of their products small.
//
// Set by the host:
//   WIDTH  columns of the transform's matrix, so that a row has twice as many words

#define ROW_WORDS (2 * WIDTH)

// What the kernels need of p. It is an argument, so that all exponents of one length share a program.
typedef struct {
    // This is the frac of word 1, in units of 2^-64 and rounded up.
    uint frac_low, frac_high;
    // A word is big if its frac is below this.
    uint big_below;
    uint little_bits;
} Exponent;

// Returns a word's frac in units of 2^-32. It is slightly too large, so that two fracs whose exact sum is 1 always
// overflow.
INLINE uint frac_of(Exponent p, uint word) {
    return mul_hi(word, p.frac_low) + word * p.frac_high + 1;
}

// A word's frac is the sum, modulo 1, of the fracs of its row's start and of its offset in the row. So its weight is
// the product of two table entries, halved if that sum wraps. The table has the rows first, and then the offsets.
typedef struct {
    uint bits;
    bool wraps;
} WordInfo;

INLINE WordInfo word_at(Exponent p, uint row, uint offset) {
    uint row_frac = frac_of(p, row * ROW_WORDS), frac = row_frac + frac_of(p, offset);
    return (WordInfo){p.little_bits + (frac < p.big_below), frac < row_frac};
}
