// Each form of a sum of a product. `x * x` is 0x1p-24 above `square`, which only fusing shows.
// `wrong` gets the line of a check that fails.
#define HOLDS(...) if (!(__VA_ARGS__)) *wrong = __LINE__
#define SQUARE(x) ((x) * (x))
#define LESS(a, b) a - b
#define EXCESS 0x1p-24f
#define UNROLLED(statement) _Pragma("unroll") for (int n = 0; n < 1; n++) statement

typedef float real;
constant float folded = 2.0f * 3 + 1;

float counted(int *calls, float x) { return ++*calls, x; }
float reset(float *sum, float to, float x) { return *sum = to, x; }
float size(float x) { return fabs(x); }
#define size(x) size((float)(x))
float4 dimmed(float4 colour, float by) { return colour * by + 1; }

kernel void forms(global int *wrong, float x, float square, int one) {
    float first = x * x - square, second = square - x*x, third = -square + (x * x);
    HOLDS(first == EXCESS && second == -EXCESS && third == EXCESS && folded == 7);
    HOLDS(x * x + -square == EXCESS && x * x - x * x == EXCESS);
    HOLDS((real)(x * x) - square == EXCESS && (x * x - square) * 2 + one == 1 + 2 * EXCESS);
    first = SQUARE(x) - square, second = LESS(square,
        x * x), third = size(x) * size(-x) - square;
    HOLDS(first == EXCESS && second == -EXCESS && third == EXCESS);
    HOLDS(x * (4097 * one) - 4098 == 0x1p-12f && x * x - INFINITY < 0 && isnan(x * x + NAN));

    float sums[3] = { -square, square, square };
    sums[one - 1] += x * x;
    UNROLLED(sums[one] -= SQUARE(x));
    HOLDS(sums[0] == EXCESS && sums[1] == -EXCESS);
    float4 lanes = square;
    lanes.xz -= x * (float2)(x);
    HOLDS(lanes.z == -EXCESS && lanes.y == square && all((float3)(x) * x - square == EXCESS));
    HOLDS(dimmed((float4)(x), -x).w == -0x1p-11f - EXCESS);

    // A product that is converted is rounded first.
    HOLDS(x * x - (double)square == 0 && all(x * x - (float2)(square) == 0));
    double wide = one + 0x1p-27;
    HOLDS(wide * wide - (1 + 0x1p-26) == 0x1p-54);
    float product = x * x;
    HOLDS(product - square == 0);
    bool yes = one;
    HOLDS(all((float2)(2) * x + yes == 2 * x + 1));

    // Effects keep their number and their order.
    int calls = 0, at = 0;
    HOLDS(calls + counted(&calls, 2) * calls == 2 && calls == 1);
    sums[at++] += one * 2.0f;
    HOLDS(at == 1 && sums[0] == 2);
    first += x * reset(&first, -square, x);
    HOLDS(first == EXCESS);
    {
#pragma OPENCL FP_CONTRACT OFF
        HOLDS(x * x - square == 0);
        {
#pragma OPENCL FP_CONTRACT ON
            HOLDS(x * x - square == EXCESS);
            product = x * x;
            HOLDS(product - square == 0);
        }
    }
    HOLDS(x * x - square == EXCESS);
}
