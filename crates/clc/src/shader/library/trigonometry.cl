// Circular functions. An angle is brought within pi / 4 of a number of quarter turns.

// The words of 2 / pi that a product needs, if the worst cancellation is to leave a whole significand.
#define WINDOW BY_TYPE(3, 6)

// Adds `factor` times `window`, moved up by `shift` words, to `sum`. Low words come first.
void add_product(uint *sum, const uint *window, uint factor, int shift) {
    uint carry = 0;
    UNROLLED for (int n = shift; n < WINDOW; n++) {
        uint low = window[n - shift] * factor + carry;
        carry = mul_hi(window[n - shift], factor) + (low < carry);
        sum[n] += low;
        carry += sum[n] < low;
    }
}

// Payne and Hanek's reduction. Earlier bits of 2 / pi give whole turns, and later ones give nothing.
Pair reduce_large(T size, int *quarters) {
    uint first = (HIGH_WORD(size) >> EXPONENT_SHIFT) - BIAS - FRACTION_BITS + 62;
    uint window[WINDOW], turns[WINDOW] = {0};
    UNROLLED for (int n = 0; n < WINDOW; n++) {
        constant uint *words = two_over_pi + first / 32 + n;
        window[WINDOW - 1 - n] = words[0] << first % 32 | words[1] >> 1 >> (31 - first % 32);
    }
    if (IS_DOUBLE) add_product(turns, window, LOW_WORD(size), 0);
    add_product(turns, window, (HIGH_WORD(size) & ~EXPONENT_MASK) | 1u << EXPONENT_SHIFT, IS_DOUBLE);

    uint is_past_half = turns[WINDOW - 1] >> 29 & 1;
    *quarters = (turns[WINDOW - 1] >> 30) + is_past_half;
    Pair rest = 0;
    UNROLLED for (int n = 0; n < 2 * WINDOW; n++) {
        uint digits = (turns[n / 2] ^ -is_past_half) >> n % 2 * 16 & (n == 2 * WINDOW - 1 ? 0x3fff : 0xffff);
        Pair sum = fast_two_sum((T)digits * two_to(16 * n + 2 - 32 * WINDOW), rest.x);
        rest = (Pair)(sum.x, sum.y + rest.y);
    }
    return pair_product(is_past_half ? -rest : rest, PI * HALF);
}

Pair reduce_angle(T size, int *quarters) {
    if (size > LARGE_ANGLE && isfinite(size)) return reduce_large(size, quarters);
    T whole = rint(size * (T)M_2_PI);
    *quarters = (int)whole;
    Pair second = two_sum(mad(whole, -half_pi_parts[0], size), whole * -half_pi_parts[1]);
    Pair third = two_sum(second.x, whole * -half_pi_parts[2]);
    return fast_two_sum(third.x, mad(whole, -half_pi_parts[3], second.y + third.y));
}

// The same as one number. A step rounds only if little is lost in those that follow.
T rough_angle(T size, int *quarters) {
    if (size > LARGE_ANGLE && isfinite(size)) return reduce_large(size, quarters).x;
    T whole = rint(size * (T)M_2_PI);
    *quarters = (int)whole;
    UNROLLED for (int n = 0; n < 4; n++) size = mad(whole, -half_pi_parts[n], size);
    return size;
}

// The same for an angle in half turns.
Pair reduce_half_turns(T size, int *quarters) {
    T within = size - 2 * floor(size * HALF), whole = rint(2 * within);
    *quarters = (int)whole;
    return pair_product(pair(within - whole * HALF), PI);
}

// The sum of (-square)^k / (first + 2 k)!
T alternating_series(T square, int first) {
    const int last = BY_TYPE(10, 16) - first % 2 * BY_TYPE(1, -1);
    T series = inverse_factorials[last];
    UNROLLED for (int n = last - 2; n >= first; n -= 2) series = mad(series, -square, inverse_factorials[n]);
    return series;
}

// The sine of r and so many quarter turns, as a large and a small term.
Pair sine_terms(Pair r, int quarters) {
    T square = r.x * r.x;
    Pair sine = (Pair)(r.x, mad(-square, mad(r.x, alternating_series(square, 3), HALF * r.y), r.y));
    Pair cosine = fast_two_sum(1, -HALF * square);
    cosine.y += mad(square * square, alternating_series(square, 4), -r.x * r.y);
    Pair terms = quarters & 1 ? cosine : sine;
    return quarters & 2 ? -terms : terms;
}

// The same as one number, which is less exact and twice as quick.
T sine(T r, int quarters) {
    T square = r * r, odd = mad(-square * r, alternating_series(square, 3), r);
    T even = mad(square, mad(square, alternating_series(square, 4), -HALF), 1);
    return negated_if(quarters & 2, quarters & 1 ? even : odd);
}

T tangent(Pair r, int quarters) {
    Pair above = sine_terms(r, quarters), below = sine_terms(r, quarters + 1);
    return pair_quotient(fast_two_sum(above.x, above.y), fast_two_sum(below.x, below.y)).x;
}

T odd_in(T x, T value) { return isfinite(x) ? negated_if(signbit(x), value) : NOT_A_NUMBER; }

#define REDUCED(reduce) int quarters; Pair r = reduce(fabs(x), &quarters)

T clc_sin(T x) { int quarters; T r = rough_angle(fabs(x), &quarters); return odd_in(x, sine(r, quarters)); }
T clc_cos(T x) { int quarters; T r = rough_angle(fabs(x), &quarters); return odd_in(fabs(x), sine(r, quarters + 1)); }
T clc_tan(T x) { REDUCED(reduce_angle); return odd_in(x, tangent(r, quarters)); }
T clc_sinpi(T x) { REDUCED(reduce_half_turns); return odd_in(x, is_whole(x) ? 0 : sine(r.x, quarters)); }

T clc_cospi(T x) {
    REDUCED(reduce_half_turns);
    return odd_in(fabs(x), r.x == 0 && quarters & 1 ? 0 : sine(r.x, quarters + 1));
}

T clc_tanpi(T x) {
    REDUCED(reduce_half_turns);
    return odd_in(x, r.x == 0 ? negated_if(quarters & 2, quarters & 1 ? INF : 0) : tangent(r, quarters));
}

// The angle of a point with no negative coordinate, from the other side if `is_mirrored`.
Pair angle_of(Pair rise, Pair run, bool is_mirrored) {
    bool is_steep = rise.x > run.x;
    Pair low = is_steep ? run : rise, high = is_steep ? rise : run;
    bool is_diagonal = low.x > high.x * (T)(M_SQRT2 - 1);
    Pair t = pair_quotient(is_diagonal ? pair_sum(low, -high) : low, is_diagonal ? pair_sum(low, high) : high);
    T square = t.x * t.x, series = (T)1 / BY_TYPE(19, 43);
    UNROLLED for (int n = BY_TYPE(8, 20); n >= 1; n--) series = mad(series, -square, (T)1 / (2 * n + 1));
    t.y = mad(-square, mad(t.x, series, t.y), t.y);
    T eighths = is_diagonal ? 1 : is_steep ? 2 : 0;
    Pair whole = pair_product(PI, pair((is_mirrored ? 4 - eighths : eighths) * (T)0.25f));
    return pair_sum(whole, is_steep != is_mirrored ? -t : t);
}

Pair any_angle(T y, T x) {
    T rise = fabs(y), run = fabs(x), scale = scale_for(max(rise, run));
    if (isinf(x) | isinf(y)) rise = isinf(y), run = isinf(x), scale = 1;
    return angle_of(pair(rise * scale), pair(rise == 0 ? 1 : run * scale), signbit(x));
}

Pair other_leg(T x) { return pair_root(pair_product(two_sum(1, -x), two_sum(1, x))); }
Pair arc_sine(T x) { return angle_of(pair(fabs(x)), other_leg(x), false); }
Pair arc_cosine(T x) { return angle_of(other_leg(x), pair(fabs(x)), signbit(x)); }
T in_half_turns(Pair angle) { return pair_product(angle, INVERSE_PI).x; }
T if_ratio(T x, T value) { return isnan(x) || fabs(x) > 1 ? NOT_A_NUMBER : value; }

T clc_atan2(T y, T x) { return isunordered(x, y) ? NOT_A_NUMBER : copysign(any_angle(y, x).x, y); }
T clc_atan2pi(T y, T x) { return isunordered(x, y) ? NOT_A_NUMBER : copysign(in_half_turns(any_angle(y, x)), y); }
T clc_atan(T x) { return atan2(x, (T)1); }
T clc_atanpi(T x) { return atan2pi(x, (T)1); }
T clc_asin(T x) { return if_ratio(x, copysign(arc_sine(x).x, x)); }
T clc_asinpi(T x) { return if_ratio(x, copysign(in_half_turns(arc_sine(x)), x)); }
T clc_acos(T x) { return if_ratio(x, arc_cosine(x).x); }
T clc_acospi(T x) { return if_ratio(x, in_half_turns(arc_cosine(x))); }
