// The math, common, relational and geometric functions.
namespace clc {

#define CLC_BOTH(define, name) define(float, name, CLC_LIBM(name##f)) define(double, name, CLC_LIBM(name))
#define CLC_OF_ONE(T, name, libm) CLC_INLINE T name(T x) { return libm(x); }
#define CLC_OF_TWO(T, name, libm) CLC_INLINE T name(T x, T y) { return libm(x, y); }
#define CLC_ONE(name) CLC_BOTH(CLC_OF_ONE, name)
#define CLC_TWO(name) CLC_BOTH(CLC_OF_TWO, name)
CLC_ONE(acos) CLC_ONE(acosh) CLC_ONE(asin) CLC_ONE(asinh) CLC_ONE(atan) CLC_ONE(atanh) CLC_ONE(cbrt)
CLC_ONE(ceil) CLC_ONE(cos) CLC_ONE(cosh) CLC_ONE(erf) CLC_ONE(erfc) CLC_ONE(exp) CLC_ONE(exp2)
CLC_ONE(expm1) CLC_ONE(fabs) CLC_ONE(floor) CLC_ONE(lgamma) CLC_ONE(log) CLC_ONE(log2) CLC_ONE(log10)
CLC_ONE(log1p) CLC_ONE(logb) CLC_ONE(rint) CLC_ONE(round) CLC_ONE(sin) CLC_ONE(sinh) CLC_ONE(sqrt)
CLC_ONE(tan) CLC_ONE(tanh) CLC_ONE(tgamma) CLC_ONE(trunc)
CLC_TWO(atan2) CLC_TWO(copysign) CLC_TWO(fdim) CLC_TWO(fmod) CLC_TWO(hypot) CLC_TWO(nextafter)
CLC_TWO(pow) CLC_TWO(remainder)

CLC_INLINE float fma(float a, float b, float c) { return CLC_LIBM(fmaf)(a, b, c); }
CLC_INLINE double fma(double a, double b, double c) { return CLC_LIBM(fma)(a, b, c); }
CLC_INLINE float ldexp(float x, int n) { return CLC_LIBM(ldexpf)(x, n); }
CLC_INLINE double ldexp(double x, int n) { return CLC_LIBM(ldexp)(x, n); }
CLC_INLINE float split(float x, int* n) { return CLC_LIBM(frexpf)(x, n); }
CLC_INLINE double split(double x, int* n) { return CLC_LIBM(frexp)(x, n); }
CLC_GENERIC T frexp(T x) { int exponent; return split(x, &exponent); }
CLC_GENERIC int frexp_exponent(T x) { int exponent = 0; return split(x, &exponent), exponent; }

constexpr double pi = 3.141592653589793;
template <class T> constexpr T infinity = CLC_INFINITY;
template <class T> constexpr T not_a_number = CLC_NAN;
template <class T> constexpr T least_normal = sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022;
template <class T> constexpr T below_one = sizeof(T) == 4 ? 0x1.fffffep-1 : 0x1.fffffffffffffp-1;

CLC_GENERIC int isnan(T x) { return x != x; }
CLC_GENERIC int isinf(T x) { return fabs(x) == infinity<T>; }
CLC_GENERIC int isfinite(T x) { return fabs(x) < infinity<T>; }
CLC_GENERIC int isnormal(T x) { return isfinite(x) & (fabs(x) >= least_normal<T>); }
CLC_GENERIC int signbit(T x) { return is_top_set(as<Unsigned<T>>(x)); }

CLC_GENERIC T mix(T x, T y, T share) { return mad(y - x, share, x); }
CLC_GENERIC T degrees(T x) { return x * T(180 / pi); }
CLC_GENERIC T radians(T x) { return x * T(pi / 180); }
CLC_GENERIC T step(T edge, T x) { return x < edge ? 0 : 1; }
CLC_GENERIC T smoothstep(T low, T high, T x) {
    const T t = clamp((x - low) / (high - low), T(0), T(1));
    return t * t * (3 - 2 * t);
}
CLC_GENERIC T sign(T x) { return x > 0 ? 1 : x < 0 ? -1 : isnan(x) ? 0 : x; }
CLC_GENERIC T maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
CLC_GENERIC T minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }
CLC_GENERIC T divide(T x, T y) { return x / y; }
CLC_GENERIC T recip(T x) { return 1 / x; }

CLC_GENERIC T acospi(T x) { return acos(x) / T(pi); }
CLC_GENERIC T asinpi(T x) { return asin(x) / T(pi); }
CLC_GENERIC T atanpi(T x) { return atan(x) / T(pi); }
CLC_GENERIC T atan2pi(T y, T x) { return atan2(y, x) / T(pi); }
// Whole turns are taken off exactly, before pi is multiplied in.
CLC_GENERIC T sinpi(T x) {
    const T turn = fmod(fabs(x), T(2)), half_turn = turn < 1 ? turn : turn - 1;
    const T height = sin(T(pi) * fmin(half_turn, 1 - half_turn));
    return copysign(T(1), x) * (turn > 1 ? -height : height);
}
CLC_GENERIC T cospi(T x) {
    const T turn = fmod(fabs(x), T(2)), folded = turn > 1 ? 2 - turn : turn;
    return folded < T(0.25) ? cos(T(pi) * folded) : sin(T(pi) * (T(0.5) - folded));
}
CLC_GENERIC T tanpi(T x) { return sinpi(double(x)) / cospi(double(x)); }

// A `float` cannot hold every `int`, and an exponent that lost its last bit would lose the sign.
CLC_GENERIC T pown(T x, int n) { return abs(n) < 1 << 24 ? pow(x, T(n)) : T(pow(double(x), double(n))); }
CLC_GENERIC T powr(T x, T y) {
    const bool undefined = x < 0 || isnan(x) || isnan(y) || (y == 0 && (x == 0 || isinf(x))) || (x == 1 && isinf(y));
    return undefined ? not_a_number<T> : pow(fabs(x), y);
}
CLC_GENERIC T rootn(T x, int n) {
    if (n == 0 || (x < 0 && n % 2 == 0)) return not_a_number<T>;
    const double size = fabs(x);
    double root = pow(size, 1.0 / n);
    // 1.0 / n was rounded, which one step of Newton's method makes up for.
    const double power = pow(root, double(n));
    if (isnormal(power)) root += root * (size / power - 1) / n;
    return n % 2 ? copysign(T(root), x) : T(root);
}

CLC_GENERIC int ilogb(T x) { return x == 0 ? lowest<int> : isfinite(x) ? int(logb(x)) : highest<int>; }
CLC_GENERIC T modf(T x) { return copysign(isinf(x) ? T(0) : x - trunc(x), x); }
CLC_GENERIC T fract(T x) { return isnan(x) || x == 0 ? x : isinf(x) ? copysign(T(0), x) : fmin(x - floor(x), below_one<T>); }
CLC_GENERIC int lgamma_sign(T x) { return x > 0 ? 1 : x == floor(x) ? 0 : fmod(floor(x), T(2)) != 0 ? -1 : 1; }
// OpenCL promises seven bits of the quotient, and C only three.
CLC_GENERIC int remquo_quotient(T x, T y) {
    const T rest = remainder(x, y), reduced = fmod(fabs(x), 128 * fabs(y));
    const T count = rint(reduced / fabs(y) - (signbit(x) ? -rest : rest) / fabs(y));
    return isnan(rest) ? 0 : (int(count) & 127) * (signbit(x) == signbit(y) ? 1 : -1);
}

#define CLC_NATIVE_ONE(name, fast) CLC_INLINE float native_##name(float x) { return CLC_NATIVE(name, fast)(x); }
CLC_NATIVE_ONE(cos, __cosf) CLC_NATIVE_ONE(sin, __sinf) CLC_NATIVE_ONE(tan, __tanf)
CLC_NATIVE_ONE(exp, __expf) CLC_NATIVE_ONE(exp2, exp2) CLC_NATIVE_ONE(exp10, __exp10f)
CLC_NATIVE_ONE(log, __logf) CLC_NATIVE_ONE(log2, __log2f) CLC_NATIVE_ONE(log10, __log10f)
CLC_NATIVE_ONE(recip, recip) CLC_NATIVE_ONE(rsqrt, rsqrt) CLC_NATIVE_ONE(sqrt, sqrt)
CLC_INLINE float native_divide(float x, float y) { return CLC_NATIVE(divide, __fdividef)(x, y); }
CLC_INLINE float native_powr(float x, float y) { return CLC_NATIVE(pow, __powf)(x, y); }

#define CLC_GEOMETRIC template <class T, int N, bool R> CLC_INLINE
#define CLC_LANES for (int at = 0; at < N; at++)

CLC_GEOMETRIC T dot(VectorOf<T, N, R> a, VectorOf<T, N, R> b) {
    T sum = a.e[0] * b.e[0];
    CLC_LANES if (at > 0) sum += a.e[at] * b.e[at];
    return sum;
}
CLC_GEOMETRIC VectorOf<T, N, R> cross(VectorOf<T, N, R> a, VectorOf<T, N, R> b) {
    return {typename VectorOf<T, N, R>::Lanes{a.e[1] * b.e[2] - a.e[2] * b.e[1], a.e[2] * b.e[0] - a.e[0] * b.e[2], a.e[0] * b.e[1] - a.e[1] * b.e[0], 0}};
}
CLC_GEOMETRIC VectorOf<T, N, R> scaled(VectorOf<T, N, R> v, T by) { CLC_LANES v.e[at] *= by; return v; }
// The power of two that keeps the squares of `v` from overflowing or vanishing.
CLC_GEOMETRIC T safe_scale(VectorOf<T, N, R> v) {
    const T squares = dot(v, v), large = sizeof(T) == 4 ? 0x1p90 : 0x1p600;
    return squares < least_normal<T> * T(0x1p20) ? large : isinf(squares) ? 1 / large : 1;
}
CLC_GEOMETRIC T fast_length(VectorOf<T, N, R> v) { return sqrt(dot(v, v)); }
CLC_GEOMETRIC T length(VectorOf<T, N, R> v) { return fast_length(scaled(v, safe_scale(v))) / safe_scale(v); }
CLC_GEOMETRIC VectorOf<T, N, R> fast_normalize(VectorOf<T, N, R> v) { return scaled<T>(v, dot(v, v) == 0 ? 1 : rsqrt(dot(v, v))); }
CLC_GEOMETRIC VectorOf<T, N, R> normalize(VectorOf<T, N, R> v) {
    v = scaled(v, safe_scale(v));
    if (isinf(dot(v, v))) CLC_LANES v.e[at] = copysign(T(isinf(v.e[at])), v.e[at]);
    return fast_normalize(v);
}

}
