// Numbers that are made from their positions.

KERNEL range(global NUMBER *numbers, NUMBER start, NUMBER step, uint n) {
    // A fused multiply-add would round differently from a device without one.
#pragma OPENCL FP_CONTRACT OFF
    uint i = get_global_id(0);
    if (i < n) numbers[i] = PLUS(start, (WRAPPING)i * (WRAPPING)step);
}

// Threefry-2x32 in 20 rounds, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
KERNEL random_numbers(global NUMBER *numbers, uint seed_low, uint seed_high, uint n) {
    const uint keys[3] = {seed_low, seed_high, seed_low ^ seed_high ^ 0x1bd11bdau};
    const uint turns[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint i = get_global_id(0), a = i + seed_low, b = seed_high;
    if (i >= n) return;
#pragma unroll
    for (uint round = 0; round < 20; round++) {
        a += b;
        b = rotate(b, turns[round % 8]) ^ a;
        if (round % 4 == 3) {
            a += keys[(round / 4 + 1) % 3];
            b += keys[(round / 4 + 2) % 3] + round / 4 + 1;
        }
    }
#if IS_DOUBLE
    numbers[i] = (double)a * 0x1p-32 + (double)(b >> 11) * 0x1p-53;
#elif IS_FLOAT
    numbers[i] = (float)(a >> 8) * 0x1p-24f;
#elif IS_LONG
    numbers[i] = (NUMBER)((ulong)a << 32 | b);
#else
    numbers[i] = (NUMBER)a;
#endif
}
