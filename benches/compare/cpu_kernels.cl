// Every kernel takes an output, two inputs and the side of a square that holds as many elements.
#define PARAMS global float *out, global const float *x, global const float *y, int side
#define TILE 16

kernel void add(PARAMS) {
    size_t i = get_global_id(0);
    out[i] = x[i] + y[i];
}

kernel void guarded_axpy(PARAMS) {
    int i = get_global_id(0);
    if (i < side * side) out[i] = 2.5f * x[i] + y[i];
}

kernel void vectors(PARAMS) {
    uint i = get_global_id(0);
    float4 a = ((global const float4 *)x)[i], b = ((global const float4 *)y)[i];
    ((global float4 *)out)[i] = clamp(a.wzyx * b + dot(a, b), 0.5f, 2.0f);
}

kernel void transcendental(PARAMS) {
    size_t i = get_global_id(0);
    out[i] = exp(-x[i]) * sin(y[i]) + sqrt(x[i]) * log(1 + y[i]);
}

kernel void stencil(PARAMS) {
    int column = get_global_id(0), row = get_global_id(1), i = row * side + column;
    if (column > 0 && row > 0 && column < side - 1 && row < side - 1)
        out[i] = 0.25f * (x[i - 1] + x[i + 1] + x[i - side] + x[i + side]);
}

kernel void escape_time(PARAMS) {
    size_t i = get_global_id(0);
    float2 z = 0, c = (float2)(x[i] - 1, y[i]);
    int steps = 0;
    for (; steps < 64 && dot(z, z) < 4; steps++) z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    out[i] = steps;
}

kernel void product(PARAMS) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < side; k++) sum += x[row * side + k] * y[k * side + column];
    out[row * side + column] = sum;
}

kernel void tiled_product(PARAMS) {
    local float a[TILE][TILE], b[TILE][TILE];
    int column = get_global_id(0), row = get_global_id(1);
    int across = get_local_id(0), down = get_local_id(1);
    float sum = 0;
    for (int start = 0; start < side; start += TILE) {
        a[down][across] = x[row * side + start + across];
        b[down][across] = y[(start + down) * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += a[down][k] * b[k][across];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * side + column] = sum;
}

// As tuned libraries do it: a group of 8 by 8 stages tiles with vector loads, and each work-item keeps
// a block of 8 by 8 sums in vectors, which it adds to lane by lane. `x` is read as its transpose.
#define BLOCK 64
#define DEPTH 16

void stage(local float4 *tile, global const float4 *from, int side, int first_row, int first_column) {
    int me = get_local_id(1) * 8 + get_local_id(0);
#pragma unroll
    for (int part = 0; part < DEPTH * BLOCK / 4 / 64; part++) {
        int at = part * 64 + me, row = at / (BLOCK / 4), column = at % (BLOCK / 4);
        tile[at] = from[((first_row + row) * side + first_column) / 4 + column];
    }
}

void add_product(float4 *sum, float4 values, float factor) {
    sum->x += values.x * factor;
    sum->y += values.y * factor;
    sum->z += values.z * factor;
    sum->w += values.w * factor;
}

kernel void vector_product(PARAMS) {
    local float4 a[DEPTH * BLOCK / 4], b[DEPTH * BLOCK / 4];
    int across = get_local_id(0), down = get_local_id(1);
    int top = get_group_id(1) * BLOCK, left = get_group_id(0) * BLOCK;
    float4 sums[8][2];
#pragma unroll
    for (int row = 0; row < 8; row++) sums[row][0] = sums[row][1] = 0;
    for (int start = 0; start < side; start += DEPTH) {
        stage(a, (global const float4 *)x, side, start, top);
        stage(b, (global const float4 *)y, side, start, left);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int half_row = 0; half_row < 2; half_row++) {
                float4 factors = a[k * (BLOCK / 4) + down * 2 + half_row];
#pragma unroll
                for (int part = 0; part < 2; part++) {
                    float4 values = b[k * (BLOCK / 4) + across * 2 + part];
                    add_product(&sums[half_row * 4][part], values, factors.x);
                    add_product(&sums[half_row * 4 + 1][part], values, factors.y);
                    add_product(&sums[half_row * 4 + 2][part], values, factors.z);
                    add_product(&sums[half_row * 4 + 3][part], values, factors.w);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int row = 0; row < 8; row++)
#pragma unroll
        for (int part = 0; part < 2; part++)
            vstore4(sums[row][part], across * 2 + part, out + (top + down * 8 + row) * side + left);
}

#define SUM_GROUP(part)                                              \
    int me = get_local_id(0);                                        \
    barrier(CLK_LOCAL_MEM_FENCE);                                    \
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {    \
        if (me < step) part[me] += part[me + step];                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                \
    }

kernel void reduction(PARAMS) {
    local float part[256];
    part[get_local_id(0)] = x[get_global_id(0)];
    SUM_GROUP(part)
    if (me == 0) out[get_group_id(0)] = part[0];
}

float group_sum(local float *part) {
    SUM_GROUP(part)
    return part[0];
}

kernel void reduction_in_helper(PARAMS) {
    local float part[256];
    part[get_local_id(0)] = x[get_global_id(0)];
    float sum = group_sum(part);
    if (get_local_id(0) == 0) out[get_group_id(0)] = sum;
}
