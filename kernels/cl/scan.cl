// Prefix sums of NUMBER, which the host defines. The table's saturate, so that the host can see an
// overflow. The others are done in WRAPPING, which is unsigned for an integer, and use no sub-groups.

#if IS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#if SATURATES
#define PLUS add_sat
#else
#define PLUS(a, b) ((NUMBER)((WRAPPING)(a) + (WRAPPING)(b)))
#endif

#define SCAN_ROW 16
#define SCAN_SCRATCH (GROUP + GROUP / SCAN_ROW)

// The sum of `value` over the work-items before this one, and over all in `total`.
// The caller puts a barrier between two uses of `scratch`.
NUMBER group_scan(local NUMBER *scratch, NUMBER value, NUMBER *total) {
#if HAS_SUB_GROUPS
    // A sub-group's sums wrap, so the halves of a value are summed apart.
    uint low = sub_group_scan_exclusive_add(LOW(value, 16)), high = sub_group_scan_exclusive_add(value >> 16);
    uint before = high >> 16 ? NONE : add_sat(high << 16, low), own = get_sub_group_id();
    if (get_sub_group_local_id() + 1 == get_sub_group_size()) scratch[own] = add_sat(before, value);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint above = 0, all = 0;
    for (uint other = 0; other < get_num_sub_groups(); other++) {
        above = other == own ? all : above;
        all = add_sat(all, scratch[other]);
    }
    *total = all;
    return add_sat(above, before);
#else
    uint me = get_local_id(0), row = me / SCAN_ROW;
    // Each row is followed by its total, which also keeps the rows on different banks.
    scratch[me + row] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < GROUP / SCAN_ROW) {
        local NUMBER *cells = scratch + me * (SCAN_ROW + 1);
        NUMBER sum = 0;
#pragma unroll
        for (uint k = 0; k < SCAN_ROW; k++) {
            NUMBER cell = cells[k];
            cells[k] = sum;
            sum = PLUS(sum, cell);
        }
        cells[SCAN_ROW] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    NUMBER above = 0, all = 0;
#pragma unroll
    for (uint other = 0; other < GROUP / SCAN_ROW; other++) {
        above = other == row ? all : above;
        all = PLUS(all, scratch[other * (SCAN_ROW + 1) + SCAN_ROW]);
    }
    *total = all;
    return PLUS(above, scratch[me + row]);
#endif
}

KERNEL sum_tiles(global NUMBER *sums, global const NUMBER *values, uint n) {
    local NUMBER scratch[SCAN_SCRATCH];
    uint first = get_group_id(0) * TILE + get_local_id(0);
    NUMBER sum = 0, total;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint i = first + k * GROUP;
        sum = PLUS(sum, i < n ? values[i] : (NUMBER)0);
    }
    group_scan(scratch, sum, &total);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

// Fills so many places of `sums`, which may be `values`, from `n` values. The first tile reads no base.
KERNEL scan_tiles(global NUMBER *sums, global const NUMBER *values, global const NUMBER *bases, uint n, uint places,
                  uint is_inclusive) {
    local NUMBER tile[TILE];
    local NUMBER scratch[SCAN_SCRATCH];
    uint me = get_local_id(0), group = get_group_id(0), first = group * TILE;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        tile[at] = first + at < n ? values[first + at] : (NUMBER)0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    NUMBER sum = 0, total;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) sum = PLUS(sum, tile[me * ITEMS + k]);
    sum = PLUS(group_scan(scratch, sum, &total), group == 0 ? (NUMBER)0 : bases[group]);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        NUMBER next = PLUS(sum, tile[me * ITEMS + k]);
        tile[me * ITEMS + k] = is_inclusive != 0 ? next : sum;
        sum = next;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        if (first + at < places) sums[first + at] = tile[at];
    }
}
