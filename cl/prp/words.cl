// The number's words: their widths, their weights, and the carries between them.
//
// Of N words, word j begins at bit ceil(p j / N). What that rounding adds is its phase, from 0 to 1, and its weight is
// 2^phase. With these weights, a cyclic convolution is a product modulo 2^p - 1. Words are signed, which keeps the sums
// small. An item deals with quads: the four words that one row has in a pair of columns.

#define ROW_WORDS (4 * PAIRS)
// Adding this rounds to an integer, and leaves it in the low bits.
#define ROUND_MAGIC 0x1.8p52

typedef struct {
    // The phase of word 1, in units of 2^-64 and rounded up.
    uint frac_low, frac_high;
    // A word whose phase is below this has one bit more.
    uint big_below;
    uint little_bits;
} Exponent;

// In units of 2^-32 and a little too large, so that two which make a whole always overflow.
INLINE uint frac_of(Exponent p, uint word) {
    return mul_hi(word, p.frac_low) + word * p.frac_high + 1;
}

// A word's phase is that of its row plus that of its place in the row, less 1 if the sum wraps.
typedef struct {
    uint bits;
    long wrap;
} WordInfo;

INLINE WordInfo word_at(Exponent p, uint row, uint offset) {
    uint row_frac = frac_of(p, row * ROW_WORDS), frac = row_frac + frac_of(p, offset);
    // The wrap is counted in the exponent of a double.
    return (WordInfo){p.little_bits + (frac < p.big_below), frac < row_frac ? 1L << 52 : 0};
}

// A table holds the weights of the rows and then of the places, each with its inverse.
INLINE double weight_of(WordInfo word, double2 row_weight, double2 offset_weight) {
    return row_weight.x * as_double(as_long(offset_weight.x) - word.wrap);
}

INLINE double inverse_weight_of(WordInfo word, double2 row_weight, double2 offset_weight) {
    return row_weight.y * as_double(as_long(offset_weight.y) + word.wrap);
}

// Takes a signed word off the bottom of the sum.
INLINE int take_word(long *sum, WordInfo word) {
    int low = (int)((uint)*sum << (32 - word.bits)) >> (32 - word.bits);
    *sum = (*sum - low) >> (word.bits & 31);
    return low;
}

// `roundoff` becomes the largest distance from an integer, which matters only when the limits are measured.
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
        words[i] = take_word(carry, word);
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

// Three words take nearly every carry whole, and the fourth has room for what is left.
INLINE int4 add_carry(Exponent p, uint row, uint pair, int4 quad, long carry) {
    int words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 3) {
        carry += words[i];
        words[i] = take_word(&carry, word_at(p, row, 4 * pair + i));
    }
    return (int4)(words[0], words[1], words[2], (int)(words[3] + carry));
}
