// The integer functions, and what C++ defines otherwise or not at all.
namespace clc {

// In OpenCL C, a division by zero or one that overflows gives some value and no exception.
template <class T> CLC_INLINE T harmless(T a, T b) {
    return division_traps && (b == 0 || (is_signed<T> && b == T(-1) && a == lowest<T>)) ? 1 : b;
}
template <class T> CLC_INLINE T quotient(T a, T b) { return a / harmless(a, b); }
template <class T> CLC_INLINE T rest(T a, T b) { return a % harmless(a, b); }

template <class T> CLC_INLINE T zero() { return T(); }

#define CLC_GENERIC template <class T> CLC_INLINE

// `T` as the `uint` or `ulong` that holds its bits.
CLC_GENERIC auto raw(T x) { return Unsigned<decltype(x + 0)>(Unsigned<T>(x)); }
CLC_GENERIC constexpr bool is_top_set(T x) { return Unsigned<T>(x) >> (bits<T> - 1); }

CLC_GENERIC T min(T a, T b) { if constexpr (is_float<T>) return fmin(a, b); else return b < a ? b : a; }
CLC_GENERIC T max(T a, T b) { if constexpr (is_float<T>) return fmax(a, b); else return a < b ? b : a; }
CLC_GENERIC T clamp(T x, T low, T high) { return min(max(x, low), high); }

CLC_GENERIC Unsigned<T> abs_diff(T a, T b) { return a < b ? raw(b) - raw(a) : raw(a) - raw(b); }
CLC_GENERIC Unsigned<T> abs(T x) { return abs_diff(x, T(0)); }
CLC_GENERIC T hadd(T a, T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }
CLC_GENERIC T rhadd(T a, T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }
CLC_GENERIC T add_sat(T a, T b) {
    return b > 0 ? (a > highest<T> - b ? highest<T> : T(a + b)) : (a < lowest<T> - b ? lowest<T> : T(a + b));
}
CLC_GENERIC T sub_sat(T a, T b) {
    return b > 0 ? (a < lowest<T> + b ? lowest<T> : T(a - b)) : (a > highest<T> + b ? highest<T> : T(a - b));
}

CLC_GENERIC T clz(T x) { return leading_zeros(raw(x)) - (bits<decltype(raw(x))> - bits<T>); }
CLC_GENERIC T popcount(T x) { return ones(raw(x)); }
CLC_GENERIC T ctz(T x) { return popcount(T(~raw(x) & (raw(x) - 1))); }
CLC_GENERIC T rotate(T x, T by) { return raw(x) << (by & (bits<T> - 1)) | raw(x) >> ((0 - raw(by)) & (bits<T> - 1)); }

CLC_GENERIC T mul_hi(T a, T b) {
    if constexpr (sizeof(T) == 8) return high_product(a, b);
    else return ulong(a) * ulong(b) >> bits<T>;
}
CLC_GENERIC T mad_sat(T a, T b, T c) {
    // The exact result, in two halves. It fits if the upper one only extends the lower one's sign.
    const Unsigned<T> low = raw(a) * raw(b) + raw(c);
    const T high = raw(mul_hi(a, b)) + (low < Unsigned<T>(c)) - (c < 0);
    return high == (T(low) < 0 ? T(-1) : T(0)) ? T(low) : high < 0 ? lowest<T> : highest<T>;
}

}
