// What C leaves open, and drivers that are built on clang settle in one way.

// Nothing here reaches these, so a backend without them must still run the rest.
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
float4 pixel(read_only image2d_t image) { return read_imagef(image, nearest, (int2)(0)); }

int next(int *state) { return ++*state; }
int digits(int a, int b, int c) { return 100 * a + 10 * b + c; }

kernel void operands_run_left_to_right(REPORT) {
    int state = zero, slots[4] = { 0 };
    CHECK(digits(next(&state), next(&state), next(&state)) == 123);
    int3 drawn = (int3)(next(&state), next(&state), next(&state));
    SAME(drawn, (int3)(4, 5, 6));
    CHECK(next(&state) - next(&state) == -1);
    CHECK(state * 10 + next(&state) == 89);
    CHECK(digits(state, next(&state), state) == 1010);
    int list[] = { state, next(&state), state };
    CHECK(list[0] == 10 && list[1] == 11 && list[2] == 11);
    // But an assignment finds its target last.
    state = zero;
    slots[next(&state)] = next(&state);
    CHECK(slots[2] == 1);
    state += next(&state);
    CHECK(state == 6);
    CHECK((zero && next(&state)) + (!zero || next(&state)) + (zero ? next(&state) : state) == 7);
}

kernel void products_fuse_only_within_an_expression(REPORT) {
    float x = as_float(I(0x3f800800)), square = 1 + 0x1p-11f;
    float product = x * x;
    float difference = product - square;
    CHECK(difference == 0);
    float4 products = (float4)(x) * x;
    products -= square;
    SAME(products, (float4)(0));
    {
#pragma OPENCL FP_CONTRACT OFF
        CHECK(x * x - square == 0);
    }
}

kernel void dot_and_cross_round_each_product(REPORT) {
    float3 a = F((float3)(1.1f, 2.3f, 0.7f)), b = (float3)(1.1f, 2.3f, 0.7f) + (float)zero;
    SAME(cross(a, b), (float3)(0));
    SAME(cross((float4)(a, 1), (float4)(b, 2)), (float4)(0));
    CHECK(dot(a.xy, (float2)(b.y, -b.x)) == 0);
    SAME(cross(a, (float3)(0, 0, 1)), (float3)(a.y, -a.x, 0));
    CHECK(dot(F((float4)(1, 2, 3, 4)), (float4)(1, 10, 100, 1000)) == 4321);
}

int scatter(int x) { return x * 73856093 ^ x * 19349663 * 50; }

kernel void signed_hashes_wrap(REPORT) {
    int hash = I(7), table[16] = { 0 };
    uint wanted = 7;
    for (int round = 0; round < 40; round++) hash = hash * 31 + round, wanted = wanted * 31 + round;
    CHECK(as_uint(hash) == wanted);
    hash %= 16;
    table[abs(hash)] = 1;
    CHECK(table[abs(as_int(wanted) % 16)] == 1);
    for (int i = zero; i < 8; i++) CHECK(as_uint(scatter(i)) == (i * 73856093u ^ i * 967483150u));
    long wide = I(0x123456789L) * I(0x123456789L);
    CHECK(as_ulong(wide) % 1000 == 0x123456789UL * 0x123456789UL % 1000);
}

kernel void local_arrays_suit_any_vector(REPORT) {
    local char first[3];
    local float tile[32];
    first[zero] = 2;
    ((local float16 *)tile)[I(1)] = (float16)(F(1.5f));
    barrier(CLK_LOCAL_MEM_FENCE);
    SAME(((local float4 *)tile)[I(5)] * (float)first[0], (float4)(3));
}

kernel void clangs_bit_functions(REPORT) {
    CHECK(__builtin_clz(I(1u << 20)) == 11 && __builtin_clzl(I(1UL << 20)) == 43);
    CHECK(__builtin_ctz(I(40u)) == 3 && __builtin_ctzl(I(1UL << 40)) == 40);
    CHECK(__builtin_popcount(I(0xf0f0u)) == 8 && __builtin_popcountl(I(~0UL)) == 64);
    CHECK(__builtin_parity(I(7u)) == 1 && __builtin_parity(I(5u)) == 0);
    CHECK(__builtin_ffs(I(40)) == 4 && __builtin_ffs(zero) == 0);
    CHECK(__builtin_bswap32(I(0x01020304u)) == 0x04030201u);
#ifndef __NV_CL_C_VERSION // NVIDIA's driver gets it wrong.
    CHECK(__builtin_bswap64(I(0x0102030405060708UL)) == 0x0807060504030201UL);
#endif
}
