// Exponentials, logarithms and powers. Each series is Taylor's, cut where the rest is under the last place.

// Past this, exp overflows or vanishes.
#define EXP_RANGE ((T)((BIAS + FRACTION_BITS + 3) * M_LN2))

// (exp(r) - 1 - r) / r^2, for |r| up to ln(2) / 2.
T exp_series(T r) {
    T series = inverse_factorials[BY_TYPE(8, 14)];
    UNROLLED for (int n = BY_TYPE(7, 13); n >= 2; n--) series = mad(series, r, inverse_factorials[n]);
    return series;
}

// x * 2^twos, in two steps so that neither factor leaves the range.
T doubled(T x, int twos) { return x * two_to(twos >> 1) * two_to(twos - (twos >> 1)); }

// exp(x) is 2^twos * (1 + the result).
Pair reduced_expm1(Pair x, int *twos) {
    T whole = rint(x.x * (T)M_LOG2E);
    *twos = (int)whole;
    Pair r = two_sum(mad(whole, -ln2_parts[0], x.x), mad(whole, -ln2_parts[1], x.y));
    return (Pair)(r.x, mad(r.x, mad(r.x, exp_series(r.x), r.y), r.y));
}

// exp(x) * 2^shift.
T shifted_exp(Pair x, int shift) {
    int twos;
    Pair small = reduced_expm1(fabs(x.x) < EXP_RANGE ? x : pair(copysign(EXP_RANGE, x.x)), &twos);
    Pair sum = fast_two_sum(1, small.x);
    return doubled(sum.x + (sum.y + small.y), twos + shift);
}

T clc_exp(T x) {
    T within = clamp(x, -EXP_RANGE, EXP_RANGE), whole = rint(within * (T)M_LOG2E);
    T r = mad(whole, -ln2_parts[1], mad(whole, -ln2_parts[0], within));
    T result = doubled(mad(r, mad(r, exp_series(r), 1), 1), (int)whole);
    return isnan(x) ? x : result;
}

T within_range(T x) { return clamp(x, -2 * EXP_RANGE, 2 * EXP_RANGE); }

T clc_exp2(T x) { return isnan(x) ? x : shifted_exp(pair_product(pair(within_range(x)), LN2), 0); }
T clc_exp10(T x) { return isnan(x) ? x : shifted_exp(pair_product(pair(within_range(x)), LN10), 0); }

T clc_expm1(T x) {
    if (isnan(x) || x == 0) return x;
    if (fabs(x) > FRACTION_BITS) return x < 0 ? -1 : exp(x);
    int twos;
    Pair small = reduced_expm1(pair(x), &twos);
    return pair_sum(two_sum(two_to(twos), -1), small * two_to(twos)).x;
}

// A positive, finite x is 2^twos * (1 + the result), which lies between the roots of 1/2 and 2.
T reduced_for_log(T x, T *twos) {
    T normal = made_normal(x);
    int exponent = (int)(HIGH_WORD(normal) - HIGH_WORD((T)M_SQRT1_2)) >> EXPONENT_SHIFT;
    *twos = MAGNITUDE(x) >> EXPONENT_SHIFT ? exponent : exponent - 64;
    return FROM_WORDS(HIGH_WORD(normal) - ((uint)exponent << EXPONENT_SHIFT), LOW_WORD(normal)) - 1;
}

// The series of 2 atanh(s) from its term in s^(2 first + 1) on, divided by that power.
T atanh_series(T square, int first) {
    T series = (T)2 / BY_TYPE(11, 25);
    UNROLLED for (int n = BY_TYPE(4, 11); n >= first; n--) series = mad(series, square, (T)2 / (2 * n + 1));
    return series;
}

// log(1 + f) is 2 atanh(s), where s is f / (2 + f), so that 2 s is f - s f.
T reduced_log1p(T f) {
    T s = middling_quotient(f, 2 + f), square = s * s;
    return mad(-s, mad(-square, atanh_series(square, 1), f), f);
}

// The logarithm of a positive, finite number, with some 10 bits to spare.
Pair pair_log(T x) {
    T twos, f = reduced_for_log(x, &twos);
    Pair s = pair_quotient(pair(f), fast_two_sum(2, f)), square = pair_product(s, s);
    Pair factor = pair_sum(TWO_THIRDS, pair(square.x * atanh_series(square.x, 2)));
    Pair reduced = pair_sum(s + s, pair_product(pair_product(s, square), factor));
    return pair_sum(pair_product(pair(twos), LN2), reduced);
}

// `usual` if x is positive and finite, and else what every logarithm gives.
T log_or_limit(T x, T usual) {
    return x == 0 ? negated_if(true, INF) : signbit(x) ? NOT_A_NUMBER : isfinite(x) ? usual : x;
}

T clc_log(T x) {
    T twos, f = reduced_for_log(x, &twos);
    return log_or_limit(x, mad(twos, ln2_parts[0], mad(twos, ln2_parts[1], reduced_log1p(f))));
}

T clc_log2(T x) {
    T twos, f = reduced_for_log(x, &twos);
    return log_or_limit(x, mad(reduced_log1p(f), (T)M_LOG2E, twos));
}

T clc_log10(T x) { return log_or_limit(x, pair_product(pair_log(x), LOG10_E).x); }

T clc_log1p(T x) {
    Pair sum = two_sum(1, x);
    return sum.x == 1 ? x : log_or_limit(sum.x, log(sum.x) + sum.y / sum.x);
}

// |x|^y, where neither is NaN and y is not 0.
T magnitude_power(T x, Pair y) {
    T size = fabs(x);
    if (size == 1) return 1;
    if (!has_exponent(x) || fabs(y.x) > two_to(FRACTION_BITS + 16)) return (size > 1) == (y.x > 0) ? INF : 0;
    return shifted_exp(pair_product(pair_log(size), y), 0);
}

// A float does not hold every int.
Pair pair_of_int(int n) { return two_sum((T)(n & ~0xff), (T)(n & 0xff)); }

T clc_pow(T x, T y) {
    if (!isnan(y) && y == 0 || !isnan(x) && x == 1) return 1;
    if (isunordered(x, y) || x < 0 && isfinite(x) && !is_whole(y)) return NOT_A_NUMBER;
    return negated_if(signbit(x) && is_odd(y), magnitude_power(x, pair(y)));
}

T clc_powr(T x, T y) {
    bool is_undefined = isunordered(x, y) || x < 0 || (y == 0 && !has_exponent(x)) || (x == 1 && isinf(y));
    return is_undefined ? NOT_A_NUMBER : pow(fabs(x), y);
}

T clc_pown(T x, int n) {
    if (n == 0) return 1;
    return isnan(x) ? x : negated_if(signbit(x) & n, magnitude_power(x, pair_of_int(n)));
}

T clc_rootn(T x, int n) {
    if (n == 0 || isnan(x) || x < 0 && !(n & 1)) return NOT_A_NUMBER;
    return negated_if(signbit(x) & n, magnitude_power(x, pair_quotient(pair(1), pair_of_int(n))));
}

T clc_cbrt(T x) { return rootn(x, 3); }

T clc_sinh(T x) {
    if (isnan(x)) return x;
    if (fabs(x) > FRACTION_BITS) return copysign(shifted_exp(pair(fabs(x)), -1), x);
    T grown = expm1(fabs(x));
    return copysign((grown + grown / (grown + 1)) * HALF, x);
}

T clc_cosh(T x) {
    T grown = shifted_exp(pair(fabs(x)), -1);
    return isnan(x) ? x : fabs(x) > FRACTION_BITS ? grown : grown + HALF * HALF / grown;
}

T clc_tanh(T x) {
    T grown = expm1(2 * fabs(x));
    return isnan(x) ? x : copysign(2 * fabs(x) > FRACTION_BITS ? 1 : grown / (grown + 2), x);
}

T clc_asinh(T x) {
    T size = fabs(x), square = x * x;
    if (size > two_to(FRACTION_BITS)) return copysign(log(size) + (T)M_LN2, x);
    return copysign(log1p(size + square / (1 + sqrt(1 + square))), x);
}

T clc_acosh(T x) {
    if (x > two_to(FRACTION_BITS)) return log(x) + (T)M_LN2;
    T excess = x - 1;
    return x < 1 ? NOT_A_NUMBER : log1p(excess + sqrt(excess * (x + 1)));
}

T clc_atanh(T x) {
    T size = fabs(x);
    return size > 1 ? NOT_A_NUMBER : copysign(size == 1 ? INF : log1p(2 * size / (1 - size)) * HALF, x);
}
