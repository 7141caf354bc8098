// The NTT's weights and carry propagation.
//
// In each plane, the N-th root of 2 is itself a power of two, so a weight is a rotation. The two planes give each
// coefficient of the product modulo Q = M61 * M31. A coefficient beyond Q / 2 wraps, which only the Gerbicz check sees.
//
// Set by the host:
//   HEIGHT  rows of the transform's matrix

typedef long4 Quad;
// A quad has the same form in registers as in memory.
typedef Quad Words;
#define to_quad(p, row, pair, words) (words)
#define to_words(p, row, pair, quad) (quad)

// The powers of two that make a weight: x from 1 to 61 for M61, and y from 1 to 31 for M31.
typedef uint2 Weight;

INLINE Weight weight_of(WordInfo word, Weight row_weight, Weight offset_weight) {
    Weight below = row_weight + offset_weight - (word.wraps ? 2u : 1u);
    return min(below, below - (Weight)(61, 31)) + 1u;
}

INLINE long low_word(long sum, WordInfo word) {
    return sum << (64 - word.bits) >> (64 - word.bits);
}

// Joins two lazy outputs of the inverse NTT by the Chinese remainder theorem, adds `carry`, and splits off a balanced
// word. `error` tracks the largest coefficient as a share of Q, and is optimized away unless the caller uses it.
INLINE long extract_word(long m61, int m31, Weight weight, WordInfo word, long *carry, float *error) {
    int remainder = m31_rotate(m31_reduce(m31), weight.y);
    // The quotient is (coefficient - remainder) / M31. Modulo M61, dividing by M31 is multiplying by 2^31 + 1, and the
    // rows have already done that to the coefficient. Adding M61 keeps the difference in range.
    long quotient = m61_reduce(m61_rotate(m61, weight.x) + (M61 - remainder - ((long)remainder << 31)));
    *error = fmax(*error, fabs((float)(int)(quotient >> 32)) * 0x1p-29f);

    // The sum, quotient * M31 + remainder + carry, has up to 92 bits. It equals quotient * 2^31 + rest.
    long rest = *carry + remainder - quotient, low = low_word(rest + (quotient << 31), word);
    uint first_shift = min(word.bits, 31u);
    *carry = ((quotient << (31 - first_shift)) + ((rest - low) >> first_shift)) >> (word.bits - first_shift);
    return low;
}

INLINE Quad unweight_and_carry(Exponent p, uint row, uint pair, global const Weight *weights, Complex first,
                               Complex second, long *carry, float *error) {
    long words[4] = {m61_of(first).x, m61_of(first).y, m61_of(second).x, m61_of(second).y};
    int m31[4] = {m31_of(first).x, m31_of(first).y, m31_of(second).x, m31_of(second).y};
    EACH(i, 4) {
        WordInfo word = word_at(p, row, 4 * pair + i);
        Weight weight = weight_of(word, weights[row], weights[HEIGHT + 4 * pair + i]);
        words[i] = extract_word(words[i], m31[i], weight, word, carry, error);
    }
    return (Quad)(words[0], words[1], words[2], words[3]);
}

INLINE void apply_weights(Exponent p, uint row, uint pair, global const Weight *weights, Quad quad, Complex *first,
                          Complex *second) {
    long m61[4] = {quad.x, quad.y, quad.z, quad.w};
    int m31[4];
    EACH(i, 4) {
        Weight weight = weight_of(word_at(p, row, 4 * pair + i), weights[row], weights[HEIGHT + 4 * pair + i]);
        m31[i] = m31_rotate(m31_from_word(m61[i]), 31 - weight.y);
        m61[i] = m61_rotate(m61[i], 61 - weight.x);
    }
    *first = planes((long2)(m61[0], m61[1]), (int2)(m31[0], m31[1]));
    *second = planes((long2)(m61[2], m61[3]), (int2)(m31[2], m31[3]));
}

// Adds a late carry to a quad. The first word absorbs all but some 13 bits of it, and the second is left unnormalized.
INLINE Quad add_carry(Exponent p, uint row, uint pair, Quad quad, long carry) {
    WordInfo word = word_at(p, row, 4 * pair);
    long sum = quad.x + carry, low = low_word(sum, word);
    return (Quad)(low, quad.y + ((sum - low) >> word.bits), quad.zw);
}
