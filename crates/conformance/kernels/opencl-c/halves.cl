// Arithmetic on `half`.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define H(...) ((half)F(__VA_ARGS__))

constant half table[] = { 0.5h, 65504, 0x1p-24h };
typedef struct { half a; half4 b; } Pair;

half twice(half x) { return x + x; }

kernel void each_result_is_rounded(REPORT) {
    half big = H(2048), sum = big + 1;
    CHECK(sum == 2048 && big + 3 == 2052 && big + 1.0f == 2049);
    CHECK(as_ushort(H(1) / H(3)) == 0x3555 && as_ushort(-H(0)) == 0x8000);
    CHECK(isinf(twice(table[I(1)])) && table[I(2)] * table[zero] == 0 && (float)table[I(2)] == 0x1p-24f);
    sum = H(0.1f);
    sum *= 3, sum++;
    CHECK(as_ushort(sum) == 0x3d33 && (int)H(-2.75f) == -2 && sizeof(big + 1) == 2);
}

kernel void vectors_and_functions(REPORT) {
    Pair pair = { H(2), (half4)(1, 4, 9, H(16)) };
    SAME(sqrt(pair.b) * pair.a, (half4)(2, 4, 6, 8));
    SAME(pair.b > (half)4, (short4)(0, 0, -1, -1));
    SAME(select(pair.b, -pair.b.wzyx, isless(pair.b, (half4)(5))), (half4)(-16, -9, 9, 16));
    CHECK(dot(pair.b, (half4)(1)) == 30 && fma(pair.a, pair.a, pair.b.y) == 8 && sizeof pair == 16);
    CHECK(as_ushort(nextafter(H(1), H(2))) == 0x3c01 && as_ushort(nextafter(H(0), H(-1))) == 0x8001);
    CHECK(isnormal(H(HALF_MIN)) && !isnormal(table[I(2)]) && isnan(H(NAN)));
    half lanes[4];
    vstore4(pair.b, 0, lanes);
    SAME(vload2(1, lanes), (half2)(9, 16));
}

kernel void conversions(REPORT) {
    CHECK(convert_half(I(2049)) == 2048 && convert_half_rtp(I(2049)) == 2050);
    CHECK(convert_half_rtz(F(1e6f)) == HALF_MAX && convert_uchar_sat(H(300)) == 255);
    SAME(convert_int2_rte((half2)(H(2.5f), H(-3.5f))), (int2)(2, -4));
    // Every finite `half` comes back as it was, and a tie goes to the even one.
    int wrong = 0;
    for (ushort bits = zero; bits < 0x7bff; bits++) {
        float low = as_half(bits), high = as_half((ushort)(bits + 1));
        wrong += as_ushort((half)low) != bits || as_ushort((half)((low + high) / 2)) != bits + bits % 2;
    }
    CHECK(wrong == 0);
}
