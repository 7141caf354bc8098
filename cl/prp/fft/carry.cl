// The weights and the carry propagation of Crandall and Fagin's irrational-base discrete weighted transform (IBDWT).
//
// Of N words, word j starts at bit ceil(p j / N), so a word is either little, with floor(p / N) bits, or big, with
// one more. Its weight is 2^frac, where frac = ceil(p j / N) - p j / N. With these weights, a cyclic convolution is a
// product modulo 2^p - 1. Words are balanced (signed), which keeps the round-off error small.
//
// A work-item handles a quad at a time: the four consecutive words that one row has in a pair of columns.
//
// Set by the host:
//   HEIGHT  rows of the FFT's matrix
//   PAIRS   pairs of columns, so that N = 4 * PAIRS * HEIGHT

#define ROW_WORDS (4 * PAIRS)
// Adding this constant rounds a double to an integer, and leaves that integer in the low bits of the mantissa.
#define ROUND_MAGIC 0x1.8p52

// What the kernels need of p. It is an argument, so that all exponents of one FFT length share a program.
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
// the product of two table entries, halved if that sum wraps.
typedef struct {
    uint bits;
    long wrap;
} WordInfo;

INLINE WordInfo word_at(Exponent p, uint row, uint offset) {
    uint row_frac = frac_of(p, row * ROW_WORDS), frac = row_frac + frac_of(p, offset);
    // `wrap` is one unit of a double's exponent field, so an integer subtraction halves the weight.
    return (WordInfo){p.little_bits + (frac < p.big_below), frac < row_frac ? 1L << 52 : 0};
}

// Each table entry is a weight and its inverse. The table has the rows first, and then the offsets, whose inverses
// include the FFT's normalization.
INLINE double weight_of(WordInfo word, double2 row_weight, double2 offset_weight) {
    return row_weight.x * as_double(as_long(offset_weight.x) - word.wrap);
}

INLINE double inverse_weight_of(WordInfo word, double2 row_weight, double2 offset_weight) {
    return row_weight.y * as_double(as_long(offset_weight.y) + word.wrap);
}

// Splits a balanced word off the low end of `sum`, and leaves the carry there.
INLINE int extract_word(long *sum, WordInfo word) {
    int low = (int)((uint)*sum << (32 - word.bits)) >> (32 - word.bits);
    *sum = (*sum - low) >> (word.bits & 31);
    return low;
}

// Unweights and rounds four outputs of the inverse FFT, and propagates `carry` through them. `roundoff` tracks the
// largest round-off error, and is optimized away unless the caller uses it.
INLINE int4 unweight_and_carry(Exponent p, uint row, uint pair, global const double2 *weights, Complex first,
                               Complex second, long *carry, float *roundoff) {
    double sums[4] = {first.x, first.y, second.x, second.y};
    int words[4];
    EACH(i, 4) {
        WordInfo word = word_at(p, row, 4 * pair + i);
        double inverse = inverse_weight_of(word, weights[row], weights[HEIGHT + 4 * pair + i]);
        double rounded = fma(sums[i], inverse, ROUND_MAGIC);
        *roundoff = fmax(*roundoff, fabs((float)fma(sums[i], inverse, ROUND_MAGIC - rounded)));
        *carry += as_long(rounded) - as_long(ROUND_MAGIC);
        words[i] = extract_word(carry, word);
    }
    return (int4)(words[0], words[1], words[2], words[3]);
}

INLINE void apply_weights(Exponent p, uint row, uint pair, global const double2 *weights, int4 quad, Complex *first,
                          Complex *second) {
    double words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 4) words[i] *= weight_of(word_at(p, row, 4 * pair + i), weights[row], weights[HEIGHT + 4 * pair + i]);
    *first = (Complex)(words[0], words[1]);
    *second = (Complex)(words[2], words[3]);
}

// Adds a late carry to a quad. Three words absorb nearly any carry, and the fourth is left unnormalized with the
// rest.
INLINE int4 add_carry(Exponent p, uint row, uint pair, int4 quad, long carry) {
    int words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 3) {
        carry += words[i];
        words[i] = extract_word(&carry, word_at(p, row, 4 * pair + i));
    }
    return (int4)(words[0], words[1], words[2], (int)(words[3] + carry));
}
