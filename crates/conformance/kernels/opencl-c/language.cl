// C that is not C++, or that means something else there.

typedef enum { RED, GREEN = 5, BLUE } colour;
struct point { int x, y; };
typedef struct { struct point corner[2]; float4 tint; char name[6]; } shape;
typedef union { uint bits; float number; uchar bytes[4]; } word;
typedef struct __attribute__((packed)) { char tag; int value; short more; } packed_t;
typedef struct { char tag; int value __attribute__((aligned(16))); } spread_t;

constant int primes[] = { 2, 3, 5, [5] = 13, 17 };
constant float third = 1.0f / 3;
constant float4 corners[2] = { (float4)(1, 2, 3, 4), (float4)(0.5f) };
constant shape unit = { .corner[1] = { 1, 1 }, .name = "unit" };
constant word one = { .number = 1.0f };
constant char greeting[] = "h" "i\n";
constant int *constant second_prime = &primes[1];
#ifdef __NV_CL_C_VERSION
// NVIDIA's INFINITY is no constant expression.
constant float limits[] = { 1.0f / 0.0f, -FLT_MAX, M_PI_F };
#else
constant float limits[] = { INFINITY, -FLT_MAX, M_PI_F };
#endif

int later(int);
int delete(int this, int new) { return this - new; }
static inline struct point moved(struct point p, int by) { p.x += by; return p; }
int total(const int *restrict values, int count) { return count ? values[0] + values[count - 1] : 0; }
int __attribute__((overloadable)) kind(int x) { return 1; }
int __attribute__((overloadable)) kind(float x) { return 2; }

kernel void names(REPORT) {
    int class = 1, template = 2, namespace = 3, and = 4, operator = 5, threadIdx = 6, item = 7;
    CHECK(class + template + namespace + and + operator + threadIdx + item == 28);
    CHECK(delete(5, I(3)) == 2 && later(2) == 4 && kind(zero) == 1 && kind(F(1)) == 2);
    struct { int x, xy, lo, s0; } point = { 1, 2, 3, 4 };
    struct point tag = { 5, 6 };
    CHECK(point.xy == 2 && point.lo == 3 && point.s0 == 4 && tag.y == 6);
    for (int i = 0; i < 1; i++) {
        int i = 9;
        CHECK(i == 9);
    }
    struct outer { struct inner { int a; } in; };
    struct inner visible = { 3 };
    CHECK(visible.a == 3);
}

int later(int x) { return x * x; }

kernel void new(REPORT) { CHECK(zero == 0); }

kernel void enums_are_integers(REPORT) {
    colour c = I(5);
    c++;
    CHECK(c == BLUE && sizeof c == 4);
    c |= 1;
    CHECK(c == 7);
}

kernel void pointers(REPORT) {
    int values[2][3] = { { 1, 2, 3 }, { 4, 5, 6 } };
    void *any = values;
    int *first = any, (*row)[3] = values + I(1), *none = 0;
    CHECK(first[4] == 5 && (*row)[2] == 6 && 1[first] == 2 && &values[1][0] - first == 3);
    CHECK(!none && first != 0 && first == any && (zero ? none : first) == first);
    CHECK(*first++ == 1 && *++first == 3 && total(values[1], 3) == 10);
    float number = F(1.0f);
    *(uint *)&number += 1 << 23;
    CHECK(number == 2.0f && (size_t)first - (size_t)any == 8);
    volatile struct point shaky = { 1, 2 };
    shaky.y += 3;
    struct point copy = shaky;
    CHECK(copy.y == 5);
}

kernel void initialisers(REPORT) {
    struct point p = { .y = I(2), .x = F(1.9f) };
    CHECK(p.x == 1 && p.y == 2 && moved(p, 3).x == 4 && p.x == 1);
    shape flat = { 1, 2, 3, 4, (float4)(5), "abc" }, blank = { 0 };
    CHECK(flat.corner[1].x == 3 && flat.tint.w == 5 && flat.name[2] == 'c' && flat.name[5] == 0);
    CHECK(blank.corner[1].y == 0 && blank.tint.z == 0);
    shape mixed = { .corner = { p, [1].y = 7 }, { 1, 2, 3, 4 } };
    CHECK(mixed.corner[0].y == 2 && mixed.corner[1].x == 0 && mixed.corner[1].y == 7 && mixed.tint.z == 3);
    uchar narrow[] = { I(257), [3] = 4, [1] = 2, 3 };
    CHECK(sizeof narrow == 4 && narrow[0] == 1 && narrow[2] == 3 && narrow[3] == 4);
    p = (struct point){ p.y, p.x };
    CHECK(p.x == 2 && p.y == 1 && (int[]){ 1, 2, 3 }[I(2)] == 3);
    CHECK(++(struct point){ .y = 8 }.x == 1);
    const int count = 3, table[] = { 10, 20, 30 };
    const float half_one = 0.5f, scales[] = { half_one, -half_one * 3 };
    CHECK(scales[I(1)] == -1.5f);
    int sized[sizeof table / sizeof *table + 1];
    CHECK(sizeof sized == 16 && table[I(count - 1)] == 30);
    for (int round = 0; round < 2; round++) {
        int fresh[3] = { round };
        CHECK(fresh[I(2)] == 0);
        fresh[I(2)] = 1;
    }
}

kernel void constants(REPORT) {
    constant short own[2] = { -1, 1 };
    CHECK(sizeof primes == 28 && primes[I(4)] == 0 && primes[I(6)] == 17 && own[zero] == -1);
    CHECK(third == 1.0f / 3 && corners[zero].z == 3 && corners[I(1)].w == 0.5f);
    CHECK(unit.corner[I(1)].y == 1 && unit.name[I(3)] == 't' && one.bits == 0x3f800000);
    CHECK(greeting[I(2)] == '\n' && sizeof greeting == 4 && "xyz"[I(1)] == 'y' && second_prime[I(1)] == 5);
    CHECK(isinf(limits[zero]) && limits[I(2)] == M_PI_F);
}

kernel void layout(REPORT) {
    packed_t tight[2] = { { 1, 2, 3 }, { 4, I(0x01020304), 6 } };
    CHECK(sizeof tight == 14 && ((uchar *)tight)[I(8)] == 4 && tight[I(1)].more == 6);
    tight[1].value /= I(0x100);
    tight[1].more *= F(0.5f);
    CHECK(tight[I(1)].value == 0x010203 && tight[I(1)].more == 3);
    spread_t spread;
    CHECK(sizeof spread == 32 && (char *)&spread.value - (char *)&spread == 16);
    word w = { .number = F(-2.0f) };
    CHECK(w.bits == 0xc0000000 && w.bytes[3] == 0xc0 && sizeof(shape) == 48);
    struct { int a; union { int b; struct { short c, d; }; }; } nested = { .d = 1 };
    CHECK(nested.b == 0x10000 && nested.a == 0);
}

kernel void jumps(REPORT) {
    int sum = 0;
    for (int i = 0; i < 5; i++)
        switch (I(i)) {
        case RED:
            sum += 1;
            int declared = 10;
            sum += declared;
        case 1 + 1:
            sum += 100;
            break;
        case 3:
            continue;
        default:
            sum += 1000;
        }
    CHECK(sum == 2211);
    if (!zero) goto past;
    int skipped[2] = { 1, 2 };
    sum = skipped[1];
past:
    do sum++; while (sum % 4);
    if (zero) sum = 0; else if (sum < 0) sum = 1; else sum += 8;
#pragma unroll 2
    while (sum % 7) sum++;
    CHECK(sum == 2226);
}

kernel void a_condition_can_be_its_own_value(REPORT) {
    CHECK((zero ?: 5) == 5 && (I(3) ?: 5) == 3);
}
