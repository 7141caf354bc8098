// Encodes a HASH160 as a Base58Check or Bech32 address, and matches that against wildcard patterns with the
// bit-parallel Shift-And algorithm.
//
// Set by the host:
//   BECH32  1 for the characters after "bc1q", 0 for Base58Check
//   P2SH    1 for the version byte of a script hash, 0 for that of a key hash

#define MAX_SYMBOLS (BECH32 ? 38 : 35)

// Each symbol is a character's index in the alphabet. The address starts at symbols[first].
typedef struct {
    uint symbols[MAX_SYMBOLS];
    uint first;
} Address;

// Bit n of the matcher's state is set if the text so far matches the pattern's first n characters.
typedef struct {
    ulong symbol_masks[58]; // the positions at which each symbol is allowed
    ulong star_mask;        // the positions that are followed by a "*"
    ulong accept_mask;
} Pattern;

#if BECH32
INLINE uint bech32_step(uint checksum, uint symbol)
{
    const uint generator[5] = {0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3};
    uint next = (checksum & 0x1ffffff) << 5 ^ symbol;
#pragma unroll
    for (int i = 0; i < 5; i++)
        next ^= checksum >> (25 + i) & 1 ? generator[i] : 0;
    return next;
}

INLINE void encode_address(const uint *digest, Address *address)
{
    // The checksum starts with the expanded human-readable part "bc", and witness version 0.
    const uint start[6] = {3, 3, 0, 2, 3, 0};
    uint checksum = 1;
#pragma unroll
    for (int i = 0; i < 6; i++)
        checksum = bech32_step(checksum, start[i]);
#pragma unroll
    for (int i = 0; i < 32; i++) {
        const int word = (5 * i + 4) / 32;
        address->symbols[i] = funnel_right(digest[word ? word - 1 : 0], digest[word], 31 - (5 * i + 4) % 32) & 31;
        checksum = bech32_step(checksum, address->symbols[i]);
    }
#pragma unroll
    for (int i = 0; i < 6; i++)
        checksum = bech32_step(checksum, 0);
#pragma unroll
    for (int i = 0; i < 6; i++)
        address->symbols[32 + i] = (checksum ^ 1) >> (25 - 5 * i) & 31;
    address->first = 0;
}
#else
#define VERSION (P2SH ? 5 : 0)

INLINE uint base58_checksum(const uint *digest)
{
    uint block[16] = {0}, first[16] = SHA256_INITIAL_STATE, second[8] = SHA256_INITIAL_STATE;
#pragma unroll
    for (int i = 0; i < 6; i++)
        block[i] = funnel_right(i ? digest[i - 1] : VERSION, i < 5 ? digest[i] : 0x80000000, 8);
    block[15] = 21 * 8;
    sha256_compact(first, block);
    first[8] = 0x80000000;
    first[15] = 32 * 8;
    sha256_compact(second, first);
    return second[0];
}

INLINE void encode_address(const uint *digest, Address *address)
{
    uint number[7] = {VERSION, digest[0], digest[1], digest[2], digest[3], digest[4], base58_checksum(digest)};
    uint zero_bits = 0;
#pragma unroll
    for (int i = 1; i < 7; i++)
        zero_bits += zero_bits == 32 * (i - 1) ? clz(number[i]) : 0;

    // Each long division by 58^5 yields five digits, from the last, and leaves the number nearly a word shorter.
    const uint five_digits = 58 * 58 * 58 * 58 * 58;
    uint zero_digits = MAX_SYMBOLS;
#pragma unroll
    for (int division = 0; division < 7; division++) {
        uint rest = 0;
#pragma unroll
        for (int i = 0; i < 7; i++) {
            if (i < division)
                continue;
            ulong dividend = upsample(rest, number[i]);
            number[i] = (uint)(dividend / five_digits);
            rest = (uint)dividend - number[i] * five_digits;
        }
#pragma unroll
        for (int i = 0; i < 5; i++, rest /= 58) {
            const int place = MAX_SYMBOLS - 1 - 5 * division - i;
            address->symbols[place] = rest % 58;
            zero_digits = rest ? place : zero_digits;
        }
    }
    // Each leading zero byte is written as a zero digit.
    address->first = zero_digits - (VERSION ? 0 : 1 + zero_bits / 8);
}
#endif

// A hash of the whole encoded address, by which the canary also checks the encoding.
INLINE uint fingerprint(const Address *address)
{
    uint sum = 0;
#pragma unroll
    for (int i = 0; i < MAX_SYMBOLS; i++)
        sum = i < address->first ? 0 : sum * 59 + address->symbols[i] + 1;
    return sum;
}

INLINE bool matches(const Address *address, __global const Pattern *pattern)
{
    ulong state = 1, star_mask = pattern->star_mask;
#pragma unroll
    for (int i = 0; i < MAX_SYMBOLS; i++)
        state = i < address->first ? 1
                                   : (state << 1 & pattern->symbol_masks[address->symbols[i]]) | (state & star_mask);
    return state & pattern->accept_mask;
}
