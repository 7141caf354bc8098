// The FFT's weights and carry propagation.
//
// A weight is the plain product of its two table entries. Where it should be halved (see words.cl), the word is halved
// in its place, and is rounded to a multiple of 1/2. The FP64 unit then does all rounding and shifting, in a quarter
// of the instructions that 64-bit integers would take.
//
// Set by the host:
//   HEIGHT  rows of the transform's matrix

typedef int4 Quad;
// A quad in registers. Each word whose frac wraps is halved.
typedef double4 Words;
// A weight and its inverse. The inverses of the offsets include the FFT's normalization.
typedef double2 Weight;

// Adding this number rounds a double to the unit of a word, and leaves the word in the low bits of the mantissa.
INLINE double magic_of(Exponent p, uint row, uint offset) {
    return as_double((uint2)(0, as_uint2(word_at(p, row, offset).wraps ? 0x1.8p51 : 0x1.8p52).y));
}

INLINE double power_of_two(int power) {
    return as_double((uint2)(0, (1023 + power) << 20));
}

// Splits a balanced word off the low end of `sum`, and leaves the carry there. Before and after, `sum` includes the
// magic number of the word that it belongs to. With the halving, all rows shift by the bits that row 0 has.
INLINE double extract_word(Exponent p, uint row, uint offset, double *sum) {
    int bits = word_at(p, 0, offset).bits;
    double value = *sum - magic_of(p, row, offset), next_magic = magic_of(p, row, offset + 1);
    *sum = fma(value, power_of_two(-bits), next_magic);
    return fma(next_magic - *sum, power_of_two(bits), value);
}

INLINE double with_magic(Exponent p, uint row, uint offset, long number) {
    return as_double(as_long(magic_of(p, row, offset)) + number);
}

INLINE Quad to_quad(Exponent p, uint row, uint pair, Words words) {
    double parts[4] = {words.x, words.y, words.z, words.w};
    int quad[4];
    EACH(i, 4) quad[i] = as_long(parts[i] + magic_of(p, row, 4 * pair + i));
    return (Quad)(quad[0], quad[1], quad[2], quad[3]);
}

INLINE Words to_words(Exponent p, uint row, uint pair, Quad quad) {
    int parts[4] = {quad.x, quad.y, quad.z, quad.w};
    double words[4];
    EACH(i, 4) words[i] = with_magic(p, row, 4 * pair + i, parts[i]) - magic_of(p, row, 4 * pair + i);
    return (Words)(words[0], words[1], words[2], words[3]);
}

// Unweights and rounds four outputs of the inverse FFT, and propagates `carry` through them. `roundoff` tracks the
// largest round-off error, and is optimized away unless the caller uses it.
INLINE Words unweight_and_carry(Exponent p, uint row, uint pair, global const Weight *weights, Complex first,
                                Complex second, long *carry, float *roundoff) {
    double words[4] = {first.x, first.y, second.x, second.y}, sum = with_magic(p, row, 4 * pair, *carry);
    EACH(i, 4) {
        uint offset = 4 * pair + i;
        double inverse = weights[row].y * weights[HEIGHT + offset].y, before = sum;
        sum = fma(words[i], inverse, before);
        float error = fma(words[i], inverse, before - sum);
        *roundoff = fmax(*roundoff, fabs(word_at(p, row, offset).wraps ? 2 * error : error));
        words[i] = extract_word(p, row, offset, &sum);
    }
    *carry = as_long(sum) - as_long(magic_of(p, row, 4 * pair + 4));
    return (Words)(words[0], words[1], words[2], words[3]);
}

INLINE void apply_weights(Exponent p, uint row, uint pair, global const Weight *weights, Words words, Complex *first,
                          Complex *second) {
    global const Weight *own = weights + HEIGHT + 4 * pair;
    words *= weights[row].x * (Words)(own[0].x, own[1].x, own[2].x, own[3].x);
    *first = words.lo;
    *second = words.hi;
}

// Adds a late carry to a quad. Three words absorb nearly any carry, and the fourth is left unnormalized with the
// rest.
INLINE Words add_carry(Exponent p, uint row, uint pair, Quad quad, long carry) {
    Words before = to_words(p, row, pair, quad);
    double words[3] = {before.x, before.y, before.z}, sum = with_magic(p, row, 4 * pair, carry);
    EACH(i, 3) {
        sum += words[i];
        words[i] = extract_word(p, row, 4 * pair + i, &sum);
    }
    return (Words)(words[0], words[1], words[2], before.w + (sum - magic_of(p, row, 4 * pair + 3)));
}
