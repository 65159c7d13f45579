// Vector literals, swizzles, operators and conversions.

float4 counted(int *calls) { return (float4)(++*calls); }

kernel void literals(REPORT) {
    float2 pair = (float2)(F(1), 2);
    float4 v = (float4)(pair, 3, 4);
    CHECK(v.x == 1 && v.y == 2 && v.z == 3 && v.w == 4);
    SAME((float8)(0, v.xyz, pair, pair), (float8)(0, 1, 2, 3, 1, 2, 1, 2));
    SAME((int4)(F(2.5f)), (int4)(2, 2, 2, 2));
    SAME((float3)(float)I(7) + 1, (float3)(8, 8, 8));
    float4 assigned = F(3), braced = { 1, 2, 3, F(4) };
    SAME(assigned + braced, (float4){ 4, 5, 6, 7 });
    int calls = 0;
    float8 once = (float8)(counted(&calls), (float4)(calls * 0));
    CHECK(calls == 1 && once.s3 == 1 && ((int2)(5, 6)).y == 6);
}

kernel void swizzles(REPORT) {
    int16 wide = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + zero;
    SAME(wide.sFa07, (int4)(15, 10, 0, 7));
    SAME(wide.hi.even.lo, (int2)(8, 10));
    SAME(wide.odd.hi.wzyx.xxy, (int3)(15, 15, 13));
    int4 v = wide.lo.lo;
    v.xy = v.yx;
    v.hi += 10;
    v.wx *= (int2)(2, 3);
    SAME(v, (int4)(3, 0, 12, 26));
    v.zyx.lo = (int2)(7, 8);
    v.odd.x++;
    SAME(v.xw = 5, (int2)(5));
    SAME(v, (int4)(5, 9, 7, 5));
    int4 many[2] = { v, v }, *at = many;
    (at++)->yz -= 1;
    at->s3 = 0;
    CHECK(at == many + 1 && many[0].y == 8 && many[1].y == 9 && many[1].w == 0);
    int3 three = (int3)(1, 2, I(3));
    CHECK(three.hi.x == 3 && three.even.y == 3 && (three + three).z == 6);
}

kernel void operators(REPORT) {
    float4 v = (float4)(1, 2, 3, F(4));
    SAME(2 * v - v / 2 + 1, (float4)(2.5f, 4, 5.5f, 7));
    SAME(12 / -v, (float4)(-12, -6, -4, -3));
    int4 n = (int4)(7, -7, 8, I(0));
    SAME(n / 2 + n % 2 * 10, (int4)(13, -13, 4, 0));
    SAME((~n & 0xf | 16) ^ 1, (int4)(25, 23, 22, 30));
    SAME(n++, (int4)(7, -7, 8, 0));
    SAME(--n + (zero == 0), (int4)(8, -6, 9, 1));
    SAME((uchar2)(200, I(100)) + (uchar)100, (uchar2)(44, 200));
    SAME((ushort2)(I(65535)) * (ushort2)(65535, 2), (ushort2)(1, 65534));
    v += v.wzyx;
    v /= 5;
    SAME(v, (float4)(1));
}

kernel void comparisons_give_minus_one(REPORT) {
    float4 v = (float4)(1, 2, NAN, F(4));
    int4 more = v > 1.5f;
    CHECK(more.x == 0 && more.y == -1 && more.z == 0 && more.w == -1);
    CHECK(sizeof((char2)(1) == (char2)(1)) == 2 && sizeof((ulong2)(1) < (ulong2)(1)) == 16);
    SAME(v != v, (int4)(0, 0, -1, 0));
    SAME(!more, (int4)(-1, 0, -1, 0));
    SAME(more && (int4)(1, 1, 0, 0), (int4)(0, -1, 0, 0));
    SAME(more || (int4)(2, 0, 0, 0), (int4)(-1, -1, 0, -1));
    SAME(isnan(v), (int4)(0, 0, -1, 0));
    CHECK(isnan(v.z) == 1 && isless(v.x, v.y) == 1 && isless(v.xy, v.yx).x == -1);
    CHECK(any(more) == 1 && all(more) == 0 && !any((int2)(1, I(2))) && all(I(-1)));
}

kernel void choices(REPORT) {
    int4 top = (int4)(-1, 1, INT_MIN, I(0));
    float4 a = (float4)(1, 2, 3, 4);
    SAME(top ? a : -a, (float4)(1, -2, 3, -4));
    SAME(a > 2 ? a : 0.0f, (float4)(0, 0, 3, 4));
    SAME(a < 2 ? 5 : 6, (int4)(5, 6, 6, 6));
    SAME(zero ? a : 9.0f, (float4)(9));
    SAME(select(a, -a, top), (float4)(-1, 2, -3, 4));
    SAME(select(a, -a, as_uint4(top)), (float4)(-1, 2, -3, 4));
    CHECK(select(1, 2, I(1)) == 2 && bitselect(0xf0, 0x0f, I(0x3c)) == 0xcc);
    CHECK(bitselect(F(1.0f), -2.0f, -0.0f) == -1.0f);
    SAME(shuffle(a, (uint2)(I(7), 0)), (float2)(4, 1));
    SAME(shuffle2(a, -a, (uint4)(I(5), 2, 8, 15)), (float4)(-2, 3, 1, -4));
}

kernel void conversions(REPORT) {
    float4 v = (float4)(-1.5f, 2.5f, 3.5f, F(300.7f));
    SAME(convert_int4(v), (int4)(-1, 2, 3, 300));
    SAME(convert_int4_rte(v), (int4)(-2, 2, 4, 301));
    SAME(convert_int4_rtp(v), (int4)(-1, 3, 4, 301));
    SAME(convert_int4_rtn(v), (int4)(-2, 2, 3, 300));
    SAME(convert_uchar4_sat_rte(v), (uchar4)(0, 2, 4, 255));
    SAME(convert_int2_sat((float2)(F(3e9f), -3e9f)), (int2)(INT_MAX, INT_MIN));
    SAME(convert_char2_sat((int2)(I(-300), 300)), (char2)(-128, 127));
    SAME(convert_char2((int2)(I(-300), 300)), (char2)(-44, 44));
    CHECK(convert_uint_sat(I(-5)) == 0 && convert_long_sat(I(ULONG_MAX)) == LONG_MAX);
    CHECK(convert_float_rtz(I(16777219)) == 16777218.0f && convert_float_rtp(I(16777217)) == 16777218.0f);
    CHECK(convert_float_rtn(I(-16777217)) == -16777218.0f && convert_float_rtz(I(INT_MAX)) == 2147483520.0f);
    CHECK(as_uint(F(1.0f)) == 0x3f800000 && as_float(I(0x40000000)) == 2 && as_int(zero == 0) == 1);
    SAME(as_uchar4(I(0x04030201)), (uchar4)(1, 2, 3, 4));
    CHECK(as_ulong((uint2)(I(1), 2)) == 0x200000001 && as_int3(v).y == as_int(2.5f));
}

kernel void loads_and_stores(REPORT) {
    float row[12] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };
    SAME(vload4(I(1), row + 1), (float4)(5, 6, 7, 8));
    SAME(vload3(I(2), row), (float3)(6, 7, 8));
    vstore3((float3)(-1, -2, -3), I(1), row);
    SAME(vload8(0, row), (float8)(0, 1, 2, -1, -2, -3, 6, 7));
    ushort bits[8] __attribute__((aligned(16))) = { 0x3c00, 0xc000, 0x0001, 0x7bff, 0x7c00 };
    half *halves = (half *)bits;
    SAME(vload_half4(zero, halves), (float4)(1, -2, 0x1p-24f, 65504));
    CHECK(isinf(vload_half(I(4), halves)) && isinf(vloada_half3(I(1), halves).x));
    vstore_half4((float4)(F(1.0009f), -65520, 0x1.8p-24f, 0.1f), 0, halves);
    SAME(vload4(0, bits), (ushort4)(0x3c01, 0xfc00, 0x0002, 0x2e66));
    vstore_half2_rtz((float2)(F(1.0009f), 1e9f), 0, halves);
    vstore_half_rtp(F(1.0001f), 2, halves);
    vstore_half_rtn(F(-1.0001f), 3, halves);
    SAME(vload4(0, bits), (ushort4)(0x3c00, 0x7bff, 0x3c01, 0xbc01));
}

#define EACH_LANE(step) step(x); step(y); step(z); step(w)
#define ADD_PRODUCT(lane) sum->lane += by.lane * *factor
#define TIMES_FIRST(lane) v.lane *= v.x
#define MOVE(lane) pair[(int)pair[0].x].lane = v.lane

void add_product(float4 *sum, float4 by, const float *factor) { EACH_LANE(ADD_PRODUCT); }

// Each statement sees what those before it stored. The loop has the CPU keep vectors in registers.
kernel void lane_after_lane(REPORT) {
    for (int round = zero; round < 1; round++) {
        float4 u = (float4)(F(2.0f), 3, 4, 5), v = u, w = u, pair[2] = { (float4)(0), (float4)(0) };
        add_product(&u, v, (float *)&u);
        SAME(u, (float4)(6, 21, 28, 35));
        w.x += v.x * 2; w.y += v.y * 2; w.z += v.z * 2; w.w += v.w * 2;
        SAME(w, (float4)(6, 9, 12, 15));
        w.x = v.x * 0.0f; w.y = v.y * -0.0f; w.z = v.z * 0.0f; w.w = v.w * 0.0f;
        SAME(signbit(w), (int4)(0, -1, 0, 0));
        w.x = v.x + 1; w.y = v.y - 1; w.z = v.z + 1; w.w = v.w + 1;
        SAME(w, (float4)(3, 2, 5, 6));
        EACH_LANE(TIMES_FIRST);
        SAME(v, (float4)(4, 12, 16, 20));
        v.x = 1;
        EACH_LANE(MOVE);
        SAME((float8)(pair[0], pair[1]), (float8)(1, 0, 0, 0, 0, 12, 16, 20));
    }
}
