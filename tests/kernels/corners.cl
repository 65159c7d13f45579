enum order { FIRST, SECOND };
typedef union { uchar byte; long wide; } overlay;
constant overlay overlays[] = { { 1 }, { 0 } };
typedef struct __attribute__((packed)) { char tag; float4 place; int counts[2]; } particle;

kernel void corners(global int *out, int zero) {
    for (int round = 0; round < 2; round++) {
        overlay fresh = { 0 };
        out[0] = (fresh.wide | overlays[round].wide) >> 8;
        fresh.wide = -1;
    }
    enum order order = zero;
    out[1] = order - 1 < 0;
    volatile bool truth = zero;
    truth++;
    out[2] = clz(truth);
    out[3] = (zero ? (int2)(0) : truth).y;
    global void *any = out;
    any += 3;
    out[4] = (global char *)++any - (global char *)out;

    particle pair[2] = { { 0 }, { 1, (float4)(1, 2, 3, 4), { 100, 7 } } }, *at = pair + 1;
    at->place += 1;
    at->place.yx = at->place.xy;
    out[5] = 10 * at->place.x + at->place.y;
    out[6] = at++->counts[0] /= zero + 7;
    out[7] = at[-1].counts[1] %= zero + 4;
}
