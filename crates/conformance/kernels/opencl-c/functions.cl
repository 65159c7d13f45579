// The integer, math, common and geometric functions.

kernel void integers(REPORT) {
    CHECK(abs(I(-INT_MAX)) == INT_MAX && abs(I(-1)) - 2 > 0 && sizeof abs((char)zero) == 1);
    CHECK(abs_diff(I(-5), 7) == 12 && abs_diff((uchar)I(3), (uchar)250) == 247);
    CHECK(add_sat(I(INT_MAX), 1) == INT_MAX && add_sat(I(INT_MIN), -1) == INT_MIN && add_sat(I(1u), 2u) == 3);
    CHECK(sub_sat(I(1u), 2u) == 0 && sub_sat((char)I(100), (char)-100) == 127 && sub_sat(I(5L), 7L) == -2);
    CHECK(hadd(I(INT_MAX), INT_MAX) == INT_MAX && hadd(I(-1), -2) == -2 && rhadd(I(1u), UINT_MAX - 1) == 1u << 31);
    CHECK(clz(zero) == 32 && clz((uchar)I(1)) == 7 && clz((short)I(-1)) == 0 && clz(I(1L)) == 63);
    CHECK(popcount((char)I(-1)) == 8 && popcount(I(-1L)) == 64);
    CHECK(rotate(I(0x80000001u), 33u) == 3 && rotate((uchar)I(0x81), (uchar)4) == 0x18 && rotate(I(5), 0) == 5);
    CHECK(rotate((char)I(-128), (char)1) == 1 && rotate(I(1), -1) == INT_MIN);
    CHECK(mul_hi(I(-2), 3) == -1 && mul_hi(I(UINT_MAX), UINT_MAX) == UINT_MAX - 1 && mul_hi(I(1UL << 63), 6UL) == 3);
    CHECK(mad_hi(I(1 << 30), 8, 5) == 7 && mul24(I(-3), 4) == -12 && mad24(I(3u), 4u, 5u) == 17);
    short side = I(300);
    CHECK(mul24(side, side) == 90000 && mad24(side, side, side) == 90300);
    CHECK(mad_sat(I(1 << 30), 2, -5) == INT_MAX - 4 && mad_sat(I(1 << 30), -4, 5) == INT_MIN);
    CHECK(mad_sat(I(1UL << 63), 2UL, 0UL) == ULONG_MAX && mad_sat((char)I(-3), (char)4, (char)5) == -7);
    CHECK(upsample((char)I(-1), (uchar)2) == -254 && upsample(I(1u), 2u) == 0x100000002);
    CHECK(min(I(-1), 1) == -1 && max(I(1u), UINT_MAX) == UINT_MAX && clamp(I(9), 1, 5) == 5);
    SAME(clamp((int4)(-5, 0, 5, I(10)), 0, 7), (int4)(0, 0, 5, 7));
    SAME(abs((char2)(I(-128), 5)), (uchar2)(128, 5));
}

kernel void exact_math(REPORT) {
    SAME(round((float4)(0.5f, -2.5f, 2.4f, F(3.5f))), (float4)(1, -3, 2, 4));
    SAME(rint((float4)(0.5f, -2.5f, 2.6f, F(3.5f))), (float4)(0, -2, 3, 4));
    CHECK(floor(F(-1.5f)) == -2 && ceil(F(-1.5f)) == -1 && trunc(F(-1.5f)) == -1 && sizeof floor(F(1)) == 4);
    CHECK(fmin(F(NAN), 1.0f) == 1 && fmax(1.0f, F(NAN)) == 1 && fdim(F(3), 1.0f) == 2);
    CHECK(fmin(1.0f, F(NAN)) == 1 && fmax(F(NAN), 1.0f) == 1 && isnan(fmin(F(NAN), F(NAN))));
    SAME(fmax((float2)(F(1), 5), 2.0f), (float2)(2, 5));
    CHECK(maxmag(F(-3), 2.0f) == -3 && minmag(F(-3), 2.0f) == 2 && copysign(F(2), -0.0f) == -2);
    CHECK(fmod(F(-7), 4.0f) == -3 && remainder(F(7), 4.0f) == -1 && nextafter(F(1), 2.0f) == 1 + FLT_EPSILON);
    CHECK(fma(F(1 + 0x1p-12f), 1 + 0x1p-12f, -1 - 0x1p-11f) == 0x1p-24f && mad(F(2), 3.0f, 4.0f) == 10);
    CHECK(ldexp(F(3), 4) == 48 && ilogb(F(48)) == 5 && logb(F(0.3f)) == -2 && ilogb(F(0)) == FP_ILOGB0);
    float whole;
    int number;
    CHECK(fract(F(-1.25f), &whole) == 0.75f && whole == -2 && fract(F(-1e-20f), &whole) < 1);
    CHECK(modf(F(-1.25f), &whole) == -0.25f && whole == -1);
    CHECK(frexp(F(48), &number) == 0.75f && number == 6);
    CHECK(remquo(F(-101), 4.0f, &number) == -1 && number < 0 && -number % 8 == 1);
    int2 exponents;
    SAME(frexp((float2)(F(1), 8), &exponents), (float2)(0.5f));
    SAME(exponents, (int2)(1, 4));
    CHECK(isnan(nan((uint)zero)) && isnormal(F(1)) && !isnormal(F(0)) && !isfinite(F(INFINITY)));
    CHECK(isunordered(F(NAN), 1.0f) && isordered(F(1), 1.0f) && !islessgreater(F(NAN), 1.0f));
}

kernel void rounded_math(REPORT) {
    float x = F(0.5f), cosine;
    NEAR(sin(x), 0.47942554f); NEAR(cos(x), 0.87758256f); NEAR(tan(x), 0.54630249f);
    NEAR(asin(x), 0.52359878f); NEAR(acos(x), 1.04719755f); NEAR(atan(x), 0.46364761f);
    NEAR(sinh(x), 0.52109531f); NEAR(cosh(x), 1.12762597f); NEAR(tanh(x), 0.46211716f);
    NEAR(asinh(x), 0.48121183f); NEAR(acosh(1 + x), 0.96242365f); NEAR(atanh(x), 0.54930614f);
    NEAR(exp(x), 1.64872127f); NEAR(exp2(x), 1.41421356f); NEAR(exp10(x), 3.16227766f);
    NEAR(log(x), -0.69314718f); NEAR(log2(x), -1.0f); NEAR(log10(x), -0.30103f);
    NEAR(expm1(x), 0.64872127f); NEAR(log1p(x), 0.40546511f); NEAR(cbrt(-x), -0.79370053f);
    NEAR(sqrt(x), 0.70710678f); NEAR(rsqrt(x), 1.41421356f); NEAR(hypot(x, 1.2f), 1.3f);
    NEAR(erf(x), 0.52049988f); NEAR(erfc(x), 0.47950012f); NEAR(tgamma(x), 1.77245385f);
    NEAR(pow(x, 3.0f), 0.125f); NEAR(pown(-x, 3), -0.125f); NEAR(powr(x, -2.0f), 4.0f);
    NEAR(rootn(-16 * x, 3), -2.0f); NEAR(atan2(x, -x), 2.35619449f); NEAR(atan2pi(x, -x), 0.75f);
    NEAR(asinpi(x), 1 / 6.0f); NEAR(acospi(x), 1 / 3.0f); NEAR(atanpi(2 * x), 0.25f);
    NEAR(sinpi(x + 1000.75f), -0.70710678f); NEAR(cospi(x / 4 - 3), -0.92387953f); NEAR(tanpi(x / 2), 1.0f);
    CHECK(sinpi(x * 6) == 0 && cospi(x * 5) == 0 && isnan(powr(-x, 2.0f)) && isnan(rootn(-x, 2)));
    NEAR(sincos(x, &cosine), 0.47942554f); NEAR(cosine, 0.87758256f);
    int sign;
    NEAR(lgamma(x), 0.57236494f); NEAR(lgamma_r(-x, &sign), 1.26551212f);
    NEAR(exp((float3)(0, 1, x)).y, M_E_F);
    CHECK(fabs(native_sin(x) - 0.4794f) < 1e-3f && fabs(half_divide(x, 2) - 0.25f) < 1e-3f);
    CHECK(fabs(native_powr(x, 2) - 0.25f) < 1e-3f && fabs(native_recip((float2)(x)).y - 2) < 1e-3f);
}

kernel void common_and_geometric(REPORT) {
    float4 v = (float4)(1, -2, 2, F(4));
    SAME(sign((float4)(-3, 0, NAN, F(2))), (float4)(-1, 0, 0, 1));
    SAME(step(2.0f, v), (float4)(0, 0, 1, 1));
    SAME(mix(v, 3 * v, 0.5f), 2 * v);
    SAME(smoothstep(0.0f, 2.0f, v), (float4)(0.5f, 0, 1, 1));
    SAME(clamp(v, -1.0f, 3.0f), (float4)(1, -1, 2, 3));
    NEAR(degrees(F(M_PI_F)), 180.0f); NEAR(radians(F(90)), M_PI_2_F);
    CHECK(dot(v, v) == 25 && dot(v.xyz, v.xyz) == 9 && dot(v.y, v.w) == -8);
    NEAR(length(v), 5.0f); NEAR(length(v.y), 2.0f); NEAR(distance(v.xy, (float2)(4, 2)), 5.0f);
    NEAR(length(v * 1e30f), 5e30f); NEAR(length(v * 1e-30f), 5e-30f);
    NEAR(normalize(v).w, 0.8f); NEAR(normalize(v.xyz * 1e30f).x, 1 / 3.0f); NEAR(normalize(v.y), -1.0f);
#ifndef cl_intel_vec_len_hint // Intel's CPU runtime gives NaN, against the specification.
    SAME(normalize(v * 0), (float4)(0));
#endif
    CHECK(fabs(fast_length(v) - 5) < 1e-2f && fabs(fast_normalize(v).w - 0.8f) < 1e-2f);
    SAME(cross(v, (float4)(0, 1, 0, 9)), (float4)(-2, 0, 1, 0));
    SAME(cross(v.xyz, (float3)(1, 0, 0)), (float3)(0, 2, 2));
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void doubles(REPORT) {
    double x = I(2);
    CHECK(sizeof 1.0 == 8 && sqrt(x) == M_SQRT2 && fabs(exp(x / 2) - M_E) < 2e-15);
    CHECK(fabs(rootn(x * 4e300, 3) / 2e100 - 1) < 4e-15 && fabs(sinpi(x / 12) - 0.5) < 1e-15);
    SAME((double2)(x, 1) > 1.5, (long2)(-1, 0));
    SAME(isinf((double2)(x, HUGE_VAL)), (long2)(0, -1));
    CHECK(as_ulong(x) == 1UL << 62 && convert_float_rtp(x + 1e-12) > 2 && convert_float_rtz(x * 1e300) == FLT_MAX);
    CHECK(fabs(length((double2)(3e200, x * 2e200)) / 5e200 - 1) < 1e-15);
}
#endif
