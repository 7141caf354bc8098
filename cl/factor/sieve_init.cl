// Initializes the sieve: for each sieving prime and each class of a launch, it computes the offset that locates the
// prime's multiples among the candidates.

// The extended Euclidean algorithm.
INLINE uint inverse_modulo(uint value, uint prime)
{
    int coeff = 1, last_coeff = 0;
    for (uint last = prime; value > 1;) {
        uint quotient = last / value, rest = last - quotient * value;
        int next_coeff = last_coeff - (int)quotient * coeff;
        last = value;
        value = rest;
        last_coeff = coeff;
        coeff = next_coeff;
    }
    return coeff < 0 ? coeff + prime : coeff;
}

// A prime divides a candidate exactly if it divides k_index + offset + 1. Every sieving prime is above 11 and below
// the exponent, so the stride between candidates is invertible modulo the prime. Each work-item handles one prime.
kernel void sieve_init(Launch launch, global const uint *class_offsets, global const uint *primes,
                       global uint *sieve_offsets)
{
    uint index = get_global_id(0);
    if (index >= launch.primes)
        return;
    uint prime = primes[index];
    ulong stride_inverse = inverse_modulo(candidate_stride(&launch) % prime, prime);
    Uint96 base = first_candidate(&launch, 0);
    ulong base_offset = upsample((uint)(base.high % prime), base.low) % prime * stride_inverse + prime - 1;
    ulong per_class = (ulong)launch.exponent * 2 % prime * stride_inverse % prime;
    for (uint i = 0; i < launch.classes; i++)
        sieve_offsets[i * launch.primes + index] = (base_offset + per_class * class_offsets[i]) % prime;
}
