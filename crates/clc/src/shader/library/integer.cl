// The functions of an integer type T, whose unsigned kin is U. None needs a wider type than T or int.

#define BITS (8 * (int)sizeof(T))
#define IS_SIGNED ((T)-1 < 0)
#define MOST ((T)((U)-1 >> IS_SIGNED))
#define LEAST ((T)~MOST)
#define LOWER(x) ((U)(x) & (U)-1 >> BITS / 2)
#define UPPER(x) ((U)(x) >> BITS / 2)

U clc_abs(T x) { return x < 0 ? -(U)x : (U)x; }
U clc_abs_diff(T x, T y) { return (U)max(x, y) - (U)min(x, y); }
T clc_hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }
T clc_rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }
T clc_rotate(T x, T by) { return (U)x << (by & (BITS - 1)) | (U)x >> (-by & (BITS - 1)); }
T clc_ctz(T x) { return popcount((T)(~x & (x - 1))); }

T clc_add_sat(T x, T y) {
    if (!IS_SIGNED) return x + min(y, (T)~x);
    T sum = x + y;
    return ((sum ^ x) & (sum ^ y)) < 0 ? (x < 0 ? LEAST : MOST) : sum;
}

T clc_sub_sat(T x, T y) {
    if (!IS_SIGNED) return x - min(x, y);
    T difference = x - y;
    return ((x ^ y) & (x ^ difference)) < 0 ? (x < 0 ? LEAST : MOST) : difference;
}

T clc_mul_hi(T x, T y) {
    U first = UPPER(x) * LOWER(y) + UPPER(LOWER(x) * LOWER(y));
    U second = LOWER(x) * UPPER(y) + LOWER(first);
    U high = UPPER(x) * UPPER(y) + UPPER(first) + UPPER(second);
    return high - (x < 0 ? y : 0) - (y < 0 ? x : 0);
}

T clc_mad_sat(T x, T y, T z) {
    T low = x * y + z, high = mul_hi(x, y) + ((U)low < (U)z) - (z < 0);
    return high == (T)-(low < 0) ? low : high < 0 ? LEAST : MOST;
}
