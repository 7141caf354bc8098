// Tells the sieve where each prime strikes in each class of a launch.

INLINE uint inverse_modulo(uint value, uint prime)
{
    int weight = 1, last_weight = 0;
    for (uint last = prime; value > 1;) {
        uint quotient = last / value, rest = last - quotient * value;
        int next_weight = last_weight - (int)quotient * weight;
        last = value;
        value = rest;
        last_weight = weight;
        weight = next_weight;
    }
    return weight < 0 ? weight + prime : weight;
}

// A prime divides the candidates of the rows for which row + lag + 1 is a multiple of it. Every prime is above 11
// and below the exponent, so the stride has an inverse.
kernel void aim(Launch launch, global const uint *class_offsets, global const uint *primes, global uint *lags)
{
    uint index = get_global_id(0);
    if (index >= launch.primes)
        return;
    uint prime = primes[index];
    ulong per_unit = inverse_modulo(row_stride(&launch) % prime, prime);
    Wide base = first_candidate(&launch, 0);
    ulong base_lag = upsample((uint)(base.high % prime), base.low) % prime * per_unit + prime - 1;
    ulong per_offset = (ulong)launch.exponent * 2 % prime * per_unit % prime;
    for (uint i = 0; i < launch.classes; i++)
        lags[i * launch.primes + index] = (base_lag + per_offset * class_offsets[i]) % prime;
}
