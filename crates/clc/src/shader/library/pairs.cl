// Double-word arithmetic. A Pair stands for x + y, where y is the rounding error of x.

Pair pair(T x) { return (Pair)(x, 0); }

// The exact sum, if |a| >= |b| or a is 0.
Pair fast_two_sum(T a, T b) {
    T sum = a + b;
    return (Pair)(sum, b - (sum - a));
}

Pair two_sum(T a, T b) {
    T sum = a + b, taken = sum - a;
    return (Pair)(sum, (a - (sum - taken)) + (b - taken));
}

#if HAS_FMA
Pair two_product(T a, T b) {
    T product = a * b;
    return (Pair)(product, fma(a, b, -product));
}

#if !IS_DOUBLE
// A GPU's own quotient and root are a few units off. One step of Newton's method mends that.
T middling_quotient(T x, T y) {
    T inverse = native_recip(y), rough = x * inverse;
    return mad(mad(-rough, y, x), inverse, rough);
}

T clc_divide(T x, T y) {
    // The inverse of a huge number would be flushed to zero.
    if (fabs(y) > two_to(BIAS - 1)) x *= HALF * HALF, y *= HALF * HALF;
    T rough = native_divide(x, y), better = fma(fma(-rough, y, x), native_recip(y), rough);
    return isnormal(better) ? better : rough;
}

T clc_sqrt(T x) {
    T rough = native_sqrt(x), better = fma(fma(-rough, rough, x), HALF * native_rsqrt(x), rough);
    return isnormal(better) ? better : rough;
}
#endif
#else
// x rounded to half of its digits.
T upper_digits(T x) {
    uint low = LOW_WORD(x) + (1u << 26);
    return FROM_WORDS(BY_TYPE((HIGH_WORD(x) + 0x800) & ~0xfffu, HIGH_WORD(x) + (low >> 26 == 0)), low & ~0u << 27);
}

Pair two_product(T a, T b) {
    T product = a * b, a1 = upper_digits(a), a2 = a - a1, b1 = upper_digits(b), b2 = b - b1;
    return (Pair)(product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2);
}

// The two small terms are added with rounding to odd, so that the last addition rounds as if only once.
T clc_fma(T a, T b, T c) {
    Pair product = two_product(a, b), large = two_sum(product.x, c), small = two_sum(large.y, product.y);
    bool is_even = !(BY_TYPE(HIGH_WORD(small.x), LOW_WORD(small.x)) & 1);
    T odd = is_even && small.y != 0 ? clc_neighbour(small.x, signbit(small.x) == signbit(small.y)) : small.x;
    return isfinite(small.x) && odd != 0 ? large.x + odd : large.x;
}
#endif

#if IS_DOUBLE || !HAS_FMA
#define middling_quotient(x, y) ((x) / (y))
#endif

Pair pair_sum(Pair a, Pair b) {
    Pair sum = two_sum(a.x, b.x);
    return fast_two_sum(sum.x, sum.y + (a.y + b.y));
}

Pair pair_product(Pair a, Pair b) {
    Pair product = two_product(a.x, b.x);
    return fast_two_sum(product.x, mad(a.x, b.y, mad(a.y, b.x, product.y)));
}

Pair pair_quotient(Pair a, Pair b) {
    T inverse = 1 / b.x, quotient = a.x * inverse;
    Pair back = two_product(quotient, b.x);
    return fast_two_sum(quotient, mad(-quotient, b.y, a.x - back.x - back.y + a.y) * inverse);
}

Pair pair_root(Pair a) {
    T root = sqrt(a.x);
    Pair back = two_product(root, root);
    return fast_two_sum(root, root == 0 ? 0 : (a.x - back.x - back.y + a.y) / (root + root));
}

// A power of two that brings x near 1, so that squares and inverses stay in range.
T scale_for(T x) { return two_to(clamp(BIAS - (int)(MAGNITUDE(x) >> EXPONENT_SHIFT), 2 - BIAS, BIAS - 2)); }
T largest_of(T x, T y, T z, T w) { return max(max(fabs(x), fabs(y)), max(fabs(z), fabs(w))); }

T scaled_length(T scale, T x, T y, T z, T w) {
    x *= scale, y *= scale, z *= scale, w *= scale;
    return sqrt(mad(x, x, mad(y, y, mad(z, z, w * w))));
}

T clc_length(T x, T y, T z, T w) {
    T scale = scale_for(largest_of(x, y, z, w));
    T unscale = two_to(BIAS - (int)(HIGH_WORD(scale) >> EXPONENT_SHIFT));
    return scaled_length(scale, x, y, z, w) * unscale;
}

// One lane of a vector of length 1.
T clc_normalize(T lane, T x, T y, T z, T w) {
    T largest = largest_of(x, y, z, w), scale = scale_for(largest);
    return largest == 0 ? lane : lane * scale / scaled_length(scale, x, y, z, w);
}

T clc_hypot(T x, T y) { return isinf(x) | isinf(y) ? INF : clc_length(x, y, 0, 0); }
T clc_rsqrt(T x) { return BY_TYPE(native_rsqrt((float)x), 1 / sqrt(x)); }
