// `convert_*`, and conversions to `half`.
namespace clc {

template <Rounding mode, class T> CLC_INLINE T rounded(T x) {
    return mode == rte ? rint(x) : mode == rtp ? ceil(x) : mode == rtn ? floor(x) : trunc(x);
}

// The least float that is too high for the integer type `I`. It is a power of two, and so exact.
template <class F, class I> constexpr F too_high = F(highest<I> / 2 + 1) * 2;

template <class To, bool saturate, Rounding mode, class From> CLC_INLINE To convert(From x) {
    if constexpr (is_float<To>) {
        const To nearest = To(x);
        if constexpr (mode == rte) return nearest;
        else {
            bool overshot = false;
            if constexpr (!is_float<From>) overshot = nearest >= too_high<To, From>;
            const bool above = overshot || From(nearest) > x, below = !overshot && From(nearest) < x;
            if (above && (mode == rtn || (mode == rtz && x > 0))) return nextafter(nearest, -infinity<To>);
            if (below && (mode == rtp || (mode == rtz && x < 0))) return nextafter(nearest, infinity<To>);
            return nearest;
        }
    } else if constexpr (is_float<From>) {
        const From whole = before_truncation(mode == rtz ? x : rounded<mode>(x));
        if constexpr (!saturate) return To(whole);
        else return isnan(x) ? 0 : whole >= too_high<From, To> ? highest<To> : whole <= From(lowest<To>) ? lowest<To> : To(whole);
    } else if constexpr (saturate) {
        if (x < 0) return slong(x) < slong(lowest<To>) ? lowest<To> : To(x);
        return ulong(x) > ulong(highest<To>) ? highest<To> : To(x);
    } else {
        return To(x);
    }
}

template <Rounding mode, class T> CLC_INLINE half to_half(T x) {
    if constexpr (mode == rte && sizeof(T) == 4) return nearest_half(x);
    const uint sign = signbit(x) << 15;
    if (!isfinite(x)) return sign | (isnan(x) ? 0x7e00 : 0x7c00);
    // Anything above 65520 rounds as 65535 does. `units` counts in the last place of the result.
    x = clamp(x, T(-65535), T(65535));
    const int exponent = max(ilogb(x), -14);
    const T units = fabs(rounded<mode>(ldexp(x, 10 - exponent)));
    return sign | (((exponent + 14) << 10) + uint(units));
}

}
