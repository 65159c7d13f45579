// The functions of T, which is float or double, whose results are exact or rounded once.
//
// The built-in function `name` is `clc_name` here. Code for float uses no 64-bit type, since an
// adapter may have none. Infinities and NaN are told by their bits, since shader compilers assume
// that arithmetic never meets them.

#if IS_DOUBLE
#define BY_TYPE(for_float, for_double) (for_double)
#define HIGH_WORD(x) as_uint2(x).hi
#define LOW_WORD(x) as_uint2(x).lo
#define FROM_WORDS(high, low) as_double((uint2)(low, high))
#else
#define BY_TYPE(for_float, for_double) (for_float)
#define HIGH_WORD(x) as_uint(x)
#define LOW_WORD(x) 0u
#define FROM_WORDS(high, low) as_float((uint)(high))
#endif

#define FRACTION_BITS BY_TYPE(23, 52)
#define BIAS BY_TYPE(127, 1023)
#define EXPONENT_SHIFT (FRACTION_BITS % 32)
#define SIGN 0x80000000u
#define EXPONENT_MASK ((2u * BIAS + 1) << EXPONENT_SHIFT)
#define MAGNITUDE(x) (HIGH_WORD(x) & ~SIGN)
#define INF FROM_WORDS(EXPONENT_MASK, 0u)
#define NOT_A_NUMBER FROM_WORDS(~SIGN, 0u)
#define HALF ((T)0.5f)
#define UNROLLED _Pragma("unroll")

// 2^n, for the exponent of a normal number.
T two_to(int n) { return FROM_WORDS((uint)(n + BIAS) << EXPONENT_SHIFT, 0u); }
T negated_if(bool is_negated, T x) { return FROM_WORDS(HIGH_WORD(x) ^ (is_negated ? SIGN : 0u), LOW_WORD(x)); }
bool is_whole(T x) { return floor(x) == x; }
bool is_odd(T x) { return is_whole(x) && !is_whole(x * HALF); }

int clc_signbit(T x) { return HIGH_WORD(x) >> 31; }
int clc_isfinite(T x) { return MAGNITUDE(x) < EXPONENT_MASK; }
int clc_isinf(T x) { return (MAGNITUDE(x) == EXPONENT_MASK) & (LOW_WORD(x) == 0); }
int clc_isnan(T x) { return (MAGNITUDE(x) | (LOW_WORD(x) != 0)) > EXPONENT_MASK; }
int clc_isnormal(T x) { return isfinite(x) & (MAGNITUDE(x) >> EXPONENT_SHIFT != 0); }

T clc_copysign(T x, T y) { return FROM_WORDS(MAGNITUDE(x) | (HIGH_WORD(y) & SIGN), LOW_WORD(x)); }
T clc_minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }
T clc_maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
T clc_fdim(T x, T y) { return isunordered(x, y) ? NOT_A_NUMBER : x > y ? x - y : 0; }
T clc_sign(T x) { return isnan(x) ? 0 : x == 0 ? x : copysign((T)1, x); }
T clc_step(T edge, T x) { return x < edge ? 0 : 1; }
T clc_mix(T x, T y, T share) { return mad(y - x, share, x); }
T clc_degrees(T x) { return x * (T)(180 / M_PI); }
T clc_radians(T x) { return x * (T)(M_PI / 180); }

T clc_smoothstep(T low, T high, T x) {
    T t = clamp((x - low) / (high - low), (T)0, (T)1);
    return t * t * (3 - 2 * t);
}

T clc_round(T x) {
    T whole = trunc(x);
    return copysign(fabs(x - whole) >= HALF ? fabs(whole) + 1 : whole, x);
}

T clc_modf(T x) { return copysign(isinf(x) ? 0 : x - trunc(x), x); }

T clc_fract(T x) {
    return isnan(x) ? x : isinf(x) | (x == 0) ? copysign((T)0, x) : min(x - floor(x), 1 - two_to(-FRACTION_BITS - 1));
}

// A subnormal number times 2^64, and any other as it is.
T made_normal(T x) { return MAGNITUDE(x) >> EXPONENT_SHIFT ? x : x * two_to(64); }
bool has_exponent(T x) { return isfinite(x) & (x != 0); }

int clc_frexp_exponent(T x) {
    int exponent = (int)(MAGNITUDE(made_normal(x)) >> EXPONENT_SHIFT) - (BIAS - 1);
    return !has_exponent(x) ? 0 : MAGNITUDE(x) >> EXPONENT_SHIFT ? exponent : exponent - 64;
}

T with_exponent(T x, int exponent) {
    return FROM_WORDS((HIGH_WORD(x) & ~EXPONENT_MASK) | (uint)(exponent + BIAS) << EXPONENT_SHIFT, LOW_WORD(x));
}

T clc_frexp(T x) { return has_exponent(x) ? with_exponent(made_normal(x), -1) : x; }
int clc_ilogb(T x) { return !isfinite(x) ? INT_MAX : x == 0 ? FP_ILOGB0 : clc_frexp_exponent(x) - 1; }
T clc_logb(T x) { return !isfinite(x) ? fabs(x) : x == 0 ? negated_if(true, INF) : (T)ilogb(x); }

T clc_ldexp(T x, int n) {
    if (!has_exponent(x)) return x;
    int exponent = ilogb(x) + clamp(n, -4 * BIAS, 4 * BIAS);
    if (exponent > BIAS) return copysign(INF, x);
    if (exponent > -BIAS) return with_exponent(made_normal(x), exponent);
    return with_exponent(made_normal(x), max(exponent + 64, 1 - BIAS)) * two_to(-64);
}

// The neighbour of x that is further from zero, or nearer to it.
T clc_neighbour(T x, int is_further) {
    uint high = HIGH_WORD(x), low = LOW_WORD(x), step = is_further ? 1u : ~0u;
    bool carries = !IS_DOUBLE || low == (is_further ? ~0u : 0u);
    return FROM_WORDS(carries ? high + step : high, low + step);
}

T clc_nextafter(T x, T y) {
    if (isunordered(x, y)) return NOT_A_NUMBER;
    if (x == y) return y;
    return x == 0 ? clc_neighbour(copysign((T)0, y), 1) : clc_neighbour(x, (x < y) == (x > 0));
}

// What is left of |x| after long division by |y|, each step of which is exact. `quotient` gets the last bits.
T left_over(T x, T y, uint *quotient) {
    T left = fabs(x);
    int shift = left < fabs(y) ? -1 : ilogb(x) - ilogb(y);
    *quotient = 0;
    for (T step = ldexp(fabs(y), shift); shift >= 0; shift--, step *= HALF) {
        *quotient = *quotient << 1 | (left >= step);
        left = left >= step ? left - step : left;
    }
    return left;
}

bool can_divide(T x, T y) { return isfinite(x) & !isnan(y) & (y != 0); }

T clc_fmod(T x, T y) {
    uint quotient;
    return can_divide(x, y) ? copysign(left_over(x, y, &quotient), x) : NOT_A_NUMBER;
}

T nearest_left_over(T x, T y, uint *quotient) {
    *quotient = 0;
    if (!can_divide(x, y)) return NOT_A_NUMBER;
    T left = left_over(x, y, quotient), lacking = fabs(y) - left;
    bool rounds_up = left > lacking || (left == lacking && *quotient & 1);
    *quotient += rounds_up;
    return negated_if(signbit(x) != rounds_up, rounds_up ? lacking : left);
}

T clc_remainder(T x, T y) {
    uint quotient;
    return nearest_left_over(x, y, &quotient);
}

int clc_remquo_quotient(T x, T y) {
    uint quotient;
    nearest_left_over(x, y, &quotient);
    return signbit(x) == signbit(y) ? (int)(quotient & 127) : -(int)(quotient & 127);
}

// The bits of x as a half. The modes are to nearest, to zero, up and down.
uint clc_half_bits(T x, int mode) {
    uint sign = signbit(x) << 15;
    if (!isfinite(x)) return sign | (isnan(x) ? 0x7e00 : 0x7c00);
    T size = min(fabs(x), (T)65536);
    int exponent = max((int)(HIGH_WORD(size) >> EXPONENT_SHIFT) - BIAS, -14);
    T units = size * two_to(10 - exponent);
    bool is_outward = mode == (sign ? 3 : 2);
    uint bits = ((exponent + 14) << 10) + (uint)(mode == 0 ? rint(units) : is_outward ? ceil(units) : units);
    // A device may have flushed a subnormal number to zero.
    bits = max(bits, (uint)(is_outward && (MAGNITUDE(x) | LOW_WORD(x))));
    return sign | min(bits, mode == 0 || is_outward ? 0x7c00u : 0x7bffu);
}

T clc_from_half_bits(uint bits) {
    uint exponent = bits >> 10 & 31, fraction = bits & 1023;
    T finite = (T)(exponent ? fraction + 1024 : fraction) * two_to((int)max(exponent, 1u) - 25);
    return negated_if(bits >> 15 & 1, exponent < 31 ? finite : fraction ? NOT_A_NUMBER : INF);
}
