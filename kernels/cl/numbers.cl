// Floats as words. Nothing here needs a float type, so it runs on a device without `double`.

KERNEL put_rows(global uint *target, global const uint *positions, global const uint *rows, uint places, uint width, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint place = positions[i / width];
    if (place < places) target[place * width + i % width] = rows[i];
}

// The first `kept` words of each row of `width`.
KERNEL cut_rows(global uint *firsts, global const uint *rows, uint width, uint kept, uint n) {
    uint i = get_global_id(0);
    if (i < n) firsts[i] = rows[i / kept * width + i % kept];
}

KERNEL widen(global uint *doubles, global const uint *singles, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint bits = singles[i], exponent = bits >> 23 & 0xffu, fraction = bits & 0x7fffffu;
    if (exponent == 0xffu) {
        exponent = 0x7ffu;
    } else if (exponent != 0) {
        exponent += 896;
    } else if (fraction != 0) {
        uint shift = clz(fraction) - 8;
        exponent = 897 - shift;
        fraction = fraction << shift & 0x7fffffu;
    }
    doubles[2 * i] = fraction << 29;
    doubles[2 * i + 1] = (bits & 0x80000000u) | exponent << 20 | fraction >> 3;
}

KERNEL narrow(global uint *singles, global const uint *doubles, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint low = doubles[2 * i], high = doubles[2 * i + 1], exponent = high >> 20 & 0x7ffu;
    // The leading 1 and 29 more bits, of which the last is set if any below it is.
    uint digits = 1u << 29 | (high & 0xfffffu) << 9 | low >> 23 | min(low & 0x7fffffu, 1u);
    uint dropped = min(903 - min(exponent, 897u), 31u);
    // A carry out of the rounded digits goes into the exponent, as it should.
    uint rounded = (digits + (1u << (dropped - 1)) - 1 + (digits >> dropped & 1u)) >> dropped;
    uint bits = ((max(exponent, 897u) - 897) << 23) + rounded;
    if (exponent > 1150) bits = exponent == 0x7ffu && digits != 1u << 29 ? 0x7fc00000u : 0x7f800000u;
    singles[i] = (high & 0x80000000u) | bits;
}

// The differences between neighbouring offsets, as doubles.
KERNEL lengths(global uint *doubles, global const uint *offsets, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint length = offsets[i + 1] - offsets[i], zeros = clz(length | 1u), fraction = length << zeros << 1;
    doubles[2 * i] = fraction << 20;
    doubles[2 * i + 1] = length == 0 ? 0u : (1054 - zeros) << 20 | fraction >> 12;
}
