// The error function and the gamma function.

// For |x| up to 1/2.
T erf_series(T x) {
    T series = 0;
    UNROLLED for (int n = BY_TYPE(6, 12); n >= 0; n--) series = mad(series, -x * x, inverse_factorials[n] / (2 * n + 1));
    return x * series * (T)M_2_SQRTPI;
}

// For x from 1/2 on: the trapezoid rule on erfc's integral over the real line, in steps of 1/2, less
// the share of the integrand's poles.
T erfc_tail(T x) {
    Pair square = two_product(x, x);
    T sum = 0;
    UNROLLED for (int n = BY_TYPE(9, 13); n >= 1; n--) sum += gaussian[n - 1] / (square.x + (T)(n * n) / 4);
    T poles = x < 6 ? 2 / expm1((T)(4 * M_PI) * x) : 0;
    return mad(x, sum, HALF / x) * (T)M_1_PI * shifted_exp(-square, 0) - poles;
}

T clc_erf(T x) {
    if (isnan(x)) return x;
    return fabs(x) < HALF ? erf_series(x) : copysign(1 - erfc_tail(min(fabs(x), (T)30)), x);
}

T clc_erfc(T x) {
    if (isnan(x)) return x;
    if (fabs(x) < HALF) return 1 - erf_series(x);
    T tail = erfc_tail(min(fabs(x), (T)30));
    return x < 0 ? 2 - tail : tail;
}

Pair log_of_pair(Pair x) { return pair_sum(pair_log(x.x), pair(x.y / x.x)); }

// Stirling's series, once x is raised far enough for it.
Pair log_gamma_of_positive(T start) {
    Pair x = pair(start), skipped = pair(1);
    for (; x.x < 12; x = pair_sum(x, pair(1))) skipped = pair_product(skipped, x);
    T inverse = 1 / x.x, series = stirling[6];
    UNROLLED for (int n = 5; n >= 0; n--) series = mad(series, inverse * inverse, stirling[n]);
    Pair leading = pair_sum(pair_product(pair_sum(x, pair(-HALF)), log_of_pair(x)), -x);
    return pair_sum(pair_sum(leading, pair_sum(HALF_LOG_2PI, pair(series * inverse))), -log_of_pair(skipped));
}

// log |gamma(x)|, where x is finite and no pole. gamma(x) gamma(-x) is -pi / (x sinpi(x)).
Pair log_gamma(T x) {
    Pair positive = log_gamma_of_positive(fabs(x));
    if (x > 0) return positive;
    Pair sine = pair_log(fabs(sinpi(x)) * (T)M_1_PI);
    return -pair_sum(pair_sum(positive, pair_log(-x)), sine);
}

bool is_pole(T x) { return x <= 0 && is_whole(x); }

int clc_lgamma_sign(T x) { return is_pole(x) ? 0 : x < 0 && is_odd(floor(x)) ? -1 : 1; }

T clc_lgamma(T x) {
    if (!isfinite(x) || is_pole(x)) return isnan(x) ? x : INF;
    if (x > two_to(FRACTION_BITS)) return x * (log(x) - 1);
    return x == 1 || x == 2 ? 0 : log_gamma(x).x;
}

T clc_tgamma(T x) {
    if (isnan(x) || x < 0 && is_whole(x)) return NOT_A_NUMBER;
    if (x == 0 || x > 200) return copysign(INF, x);
    return negated_if(clc_lgamma_sign(x) < 0, shifted_exp(log_gamma(x), 0));
}
