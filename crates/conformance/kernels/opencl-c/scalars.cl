// Numbers and operators, where C++ or a processor would give another answer than OpenCL C.

kernel void sizes(REPORT) {
    CHECK(sizeof(long) == 8 && sizeof(unsigned long) == 8 && sizeof(1L) == 8);
    CHECK(sizeof('a') == 4 && sizeof(zero < 1) == 4 && sizeof(!zero) == 4);
    CHECK(sizeof(float3) == 16 && sizeof(char3) == 4 && sizeof(long16) == 128);
    CHECK(sizeof(1.0f) == 4 && sizeof(0xffffffff) == 4 && sizeof(4294967295) == 8);
    CHECK(sizeof("abc") == 4 && vec_step(float3) == 4 && vec_step(int) == 1);
    char small = 1;
    CHECK(sizeof(small + small) == 4 && sizeof(zero ? small : small) == 4 && sizeof small++ == 1);
    CHECK(small == 1);
}

kernel void char_is_signed(REPORT) {
    char c = I(200);
    CHECK(c == -56 && c >> 1 == -28 && '\xff' == -1);
    CHECK((uchar)c == 200 && (ushort)c == 65480);
}

kernel void shift_counts_wrap(REPORT) {
    CHECK(1 << I(33) == 2 && 0x80000000u >> I(32) == 0x80000000u && I(1) << 35 == 8);
    CHECK(1L << I(65) == 2 && 1L << I(33) == 0x200000000 && I(-8) >> I(33) == -4);
    CHECK(1u << I(-1) == 0x80000000u && 1 << (ulong)I(34) == 4);
    uchar byte = 1;
    CHECK(byte << I(9) == 512);
    uint word = 3;
    word <<= I(30) + 3;
    CHECK(word == 6);
    word >>= zero ? 0 : 33;
    CHECK(word == 3);
    SAME((uchar2)(1, 2) << (uchar)I(9), (uchar2)(2, 4));
    SAME((short2)(-256, 256) >> (short2)(I(17), 20), (short2)(-128, 16));
    SAME((long2)(1) << (long2)(I(64), 40), (long2)(1, 1L << 40));
}

kernel void division(REPORT) {
    CHECK(I(-7) / I(2) == -3 && I(-7) % I(2) == -1 && I(7) / -2 == -3);
    CHECK(I(-1) / (uint)I(2) == 0x7fffffff && 100 / I(5) / I(2) * 3 == 30);
    char c = -100;
    c /= I(7);
    CHECK(c == -14);
    c %= I(4);
    CHECK(c == -2);
    int n = 7;
    n /= F(0.5f);
    CHECK(n == 14);
    // These have no defined value, but must not stop the program.
    volatile int sink = I(1) / zero + I(1) % zero + I(INT_MIN) / I(-1);
    sink = ((int2)(1, 2) / zero).y;
}

kernel void conversions(REPORT) {
    CHECK(!(I(-1) < 1u) && I(-1) < 1L && (int)F(-2.9f) == -2);
    int shrunk = I(-1);
    shrunk *= F(0.5f);
    CHECK(!signbit((float)(int)F(-0.5f)) && !signbit((float)convert_int(F(-0.5f))) && !signbit((float)shrunk));
    bool truth = F(0.25f);
    CHECK(truth == 1 && (bool)I(256) && true + true == 2);
    CHECK((zero ? 1u : -1) > 0 && (zero ? 1 : 2.5f) == 2.5f);
    CHECK(- -I(3) == 3 && ~(uchar)I(1) == -2 && -(uint)I(1) == UINT_MAX);
    CHECK((I(1), I(2)) == 2 && 0x1.8p1f == 3 && 017 == 15);
    uchar wraps = 255;
    CHECK(wraps++ == 255 && wraps == 0 && --wraps == 255);
    CHECK(signbit(-F(0.0f)) && isinf(INFINITY) && isnan(NAN) && MAXFLOAT == FLT_MAX);
}

kernel void indexes_keep_their_types(REPORT) {
    int row[5] = {10, 11, 12, 13, 14}, *middle = row + 2, count = 0;
    uint huge = I(-1);
    CHECK(middle[I(1) - 3] == 10 && middle[(I(2) - 3) * -2] == 14 && middle[-I(1) + (char)I(255)] == 10);
    CHECK(middle[huge + 2] == 13 && middle[(int)huge + 2] == 13 && middle[(I(1) + 2) * huge + 4] == 13);
    CHECK(middle[(I(7) + 1) / 4 - 1] == 13 && middle[(uchar)(I(255) + 1) + 1] == 13);
    CHECK(middle[count++ + 1] == 13 && count == 1 && middle[(count, I(1) + 1)] == 14);
}

kernel void evaluation_is_lazy(REPORT) {
    int count = 0;
    CHECK(!(zero && count++) && (I(1) || count++) && (zero ? count++ : 5) == 5 && count == 0);
    CHECK((count++, 0) * 0 == 0 && (count++ && 0) == 0 && count == 2);
    CHECK(({ int inner = count; inner * inner; }) == 4);
}
