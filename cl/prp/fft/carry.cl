// The FFT's weights and carry propagation.
//
// Set by the host:
//   HEIGHT  rows of the transform's matrix

// Adding this constant rounds a double to an integer, and leaves that integer in the low bits of the mantissa.
#define ROUND_MAGIC 0x1.8p52

typedef int4 Quad;
// A weight and its inverse. The inverses of the offsets include the FFT's normalization.
typedef double2 Weight;

// Returns one unit of a double's exponent field if the word's frac wraps, so an integer subtraction halves the weight.
INLINE long wrap_of(WordInfo word) {
    return word.wraps ? 1L << 52 : 0;
}

INLINE double weight_of(WordInfo word, Weight row_weight, Weight offset_weight) {
    return row_weight.x * as_double(as_long(offset_weight.x) - wrap_of(word));
}

INLINE double inverse_weight_of(WordInfo word, Weight row_weight, Weight offset_weight) {
    return row_weight.y * as_double(as_long(offset_weight.y) + wrap_of(word));
}

// Splits a balanced word off the low end of `sum`, and leaves the carry there.
INLINE int extract_word(long *sum, WordInfo word) {
    int low = (int)((uint)*sum << (32 - word.bits)) >> (32 - word.bits);
    *sum = (*sum - low) >> (word.bits & 31);
    return low;
}

// Unweights and rounds four outputs of the inverse FFT, and propagates `carry` through them. `roundoff` tracks the
// largest round-off error, and is optimized away unless the caller uses it.
INLINE Quad unweight_and_carry(Exponent p, uint row, uint pair, global const Weight *weights, Complex first,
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
    return (Quad)(words[0], words[1], words[2], words[3]);
}

INLINE void apply_weights(Exponent p, uint row, uint pair, global const Weight *weights, Quad quad, Complex *first,
                          Complex *second) {
    double words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 4) words[i] *= weight_of(word_at(p, row, 4 * pair + i), weights[row], weights[HEIGHT + 4 * pair + i]);
    *first = (Complex)(words[0], words[1]);
    *second = (Complex)(words[2], words[3]);
}

// Adds a late carry to a quad. Three words absorb nearly any carry, and the fourth is left unnormalized with the
// rest.
INLINE Quad add_carry(Exponent p, uint row, uint pair, Quad quad, long carry) {
    int words[4] = {quad.x, quad.y, quad.z, quad.w};
    EACH(i, 3) {
        carry += words[i];
        words[i] = extract_word(&carry, word_at(p, row, 4 * pair + i));
    }
    return (Quad)(words[0], words[1], words[2], (int)(words[3] + carry));
}
