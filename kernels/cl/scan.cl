// Prefix sums, and what is built on them. Sums saturate, so that the host can see an overflow.

#define SCAN_ROW 16
#define SCAN_SCRATCH (GROUP + GROUP / SCAN_ROW)

// The sum of `value` over the work-items before this one, and over all in `total`. Sums saturate.
// The caller puts a barrier between two uses of `scratch`.
uint group_scan(local uint *scratch, uint value, uint *total) {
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
        local uint *cells = scratch + me * (SCAN_ROW + 1);
        uint sum = 0;
#pragma unroll
        for (uint k = 0; k < SCAN_ROW; k++) {
            uint cell = cells[k];
            cells[k] = sum;
            sum = add_sat(sum, cell);
        }
        cells[SCAN_ROW] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint above = 0, all = 0;
#pragma unroll
    for (uint other = 0; other < GROUP / SCAN_ROW; other++) {
        above = other == row ? all : above;
        all = add_sat(all, scratch[other * (SCAN_ROW + 1) + SCAN_ROW]);
    }
    *total = all;
    return add_sat(above, scratch[me + row]);
#endif
}

KERNEL sum_tiles(global uint *sums, global const uint *values, uint n) {
    local uint scratch[SCAN_SCRATCH];
    uint first = get_group_id(0) * TILE + get_local_id(0), sum = 0, total;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint i = first + k * GROUP;
        sum = add_sat(sum, i < n ? values[i] : 0u);
    }
    group_scan(scratch, sum, &total);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

// Replaces values[0..=n] by the sum of those before each. The first tile reads no base.
KERNEL scan_tiles(global uint *values, global const uint *bases, uint n) {
    local uint tile[TILE];
    local uint scratch[SCAN_SCRATCH];
    uint me = get_local_id(0), group = get_group_id(0), first = group * TILE;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        tile[at] = first + at < n ? values[first + at] : 0u;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0, total;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) sum = add_sat(sum, tile[me * ITEMS + k]);
    sum = add_sat(group_scan(scratch, sum, &total), group == 0 ? 0u : bases[group]);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint value = tile[me * ITEMS + k];
        tile[me * ITEMS + k] = sum;
        sum = add_sat(sum, value);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        if (first + at <= n) values[first + at] = tile[at];
    }
}

// The segment of each group's first element, of `n` from `first` on; and last, that of the last.
KERNEL find_first_segments(global uint *first_segments, global const uint *offsets, uint segments, uint first, uint n,
                           uint per_group, uint groups) {
    uint group = get_global_id(0);
    if (group > groups) return;
    first_segments[group] = lower_bound(offsets, 1, segments, first + min(group * per_group, n - 1) + 1) - 1;
}

// Keeps the positions at which the scanned flags in `ranks` step up.
KERNEL compact_positions(global uint *kept, global const uint *ranks, uint first, uint n) {
    uint i = get_global_id(0);
    if (i < n && ranks[i + 1] != ranks[i]) kept[ranks[i]] = first + i;
}

// One item for each word of the rows that are gathered.
KERNEL gather(global uint *gathered, global const uint *values, global const uint *positions, uint rows, uint width, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint nth = width == 1 ? i : i / width, row = positions[nth];
    gathered[i] = row < rows ? values[row * width + (i - nth * width)] : NONE;
}

KERNEL raise_to_largest(global uint *largest, global const uint *values, uint n) {
    local uint largest_here;
    uint me = get_local_id(0), first = get_group_id(0) * TILE + me, mine = 0;
    if (me == 0) largest_here = 0;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint i = first + k * GROUP;
        mine = max(mine, i < n ? values[i] : 0u);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(&largest_here, mine);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0) atomic_max(largest, largest_here);
}
