// The number's words: their widths, their weights, and the carries between them.
//
// Of N words, word j begins at bit ceil(p j / N). What that rounding adds is its phase, from 0 to 1, and its weight is
// 2^phase. With these weights, a cyclic convolution is a product modulo 2^p - 1. Words are signed, which keeps the sums
// small. An item deals with quads: the four words that one row has in a pair of columns.

#define ROW_WORDS (4 * PAIRS)
// Adding this rounds to an integer, and leaves it in the low bits.
#define ROUNDER 0x1.8p52

typedef struct {
    // The phase of word 1, in units of 2^-64 and rounded up.
    uint step_low, step_high;
    // A word whose phase is below this has one bit more.
    uint wide_below;
    uint narrow_bits;
} Exponent;

// In units of 2^-32 and a little too large, so that two which make a whole always overflow.
FOLDED uint phase_of(Exponent p, uint word) {
    return mul_hi(word, p.step_low) + word * p.step_high + 1;
}

// A word's phase is that of its row plus that of its place in the row, less 1 if the sum wraps.
typedef struct {
    uint bits;
    long wrap;
} Word;

FOLDED Word word_at(Exponent p, uint row, uint place) {
    uint row_phase = phase_of(p, row * ROW_WORDS), phase = row_phase + phase_of(p, place);
    // The wrap is counted in the exponent of a double.
    return (Word){p.narrow_bits + (phase < p.wide_below), phase < row_phase ? 1L << 52 : 0};
}

// A table holds the weights of the rows and then of the places, each with its inverse.
FOLDED double weight_of(Word word, double2 of_row, double2 of_place) {
    return of_row.x * as_double(as_long(of_place.x) - word.wrap);
}

FOLDED double inverse_weight_of(Word word, double2 of_row, double2 of_place) {
    return of_row.y * as_double(as_long(of_place.y) + word.wrap);
}

// Takes a signed word off the bottom of the sum.
FOLDED int take_word(long *sum, Word word) {
    int low = (int)((uint)*sum << (32 - word.bits)) >> (32 - word.bits);
    *sum = (*sum - low) >> (word.bits & 31);
    return low;
}

// `error` becomes the largest distance from an integer, which matters only when the limits are measured.
FOLDED int4 take_quad(Exponent p, uint row, uint pair, global const double2 *weights, Complex first, Complex second,
                      long *carry, float *error) {
    double sums[4] = {first.x, first.y, second.x, second.y};
    int words[4];
    EACH(i, 4) {
        Word word = word_at(p, row, 4 * pair + i);
        double inverse = inverse_weight_of(word, weights[row], weights[HEIGHT + 4 * pair + i]);
        double rounded = fma(sums[i], inverse, ROUNDER);
        *error = fmax(*error, fabs((float)fma(sums[i], inverse, ROUNDER - rounded)));
        *carry += as_long(rounded) - as_long(ROUNDER);
        words[i] = take_word(carry, word);
    }
    return (int4)(words[0], words[1], words[2], words[3]);
}

FOLDED void put_quad(Exponent p, uint row, uint pair, global const double2 *weights, int4 quad, Complex *first,
                     Complex *second) {
    double words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 4) words[i] *= weight_of(word_at(p, row, 4 * pair + i), weights[row], weights[HEIGHT + 4 * pair + i]);
    *first = (Complex)(words[0], words[1]);
    *second = (Complex)(words[2], words[3]);
}

// Three words take nearly every carry whole, and the fourth has room for what is left.
FOLDED int4 with_carry(Exponent p, uint row, uint pair, int4 quad, long carry) {
    int words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 3) {
        carry += words[i];
        words[i] = take_word(&carry, word_at(p, row, 4 * pair + i));
    }
    return (int4)(words[0], words[1], words[2], (int)(words[3] + carry));
}
