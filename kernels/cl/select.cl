// Keeping the flagged rows of a column.

// Keeps the positions at which the scanned flags in `ranks` step up.
KERNEL compact_positions(global uint *kept, global const uint *ranks, uint first, uint n) {
    uint rank[4], next[4];
    FOUR_OF(n) rank[k] = ranks[i], next[k] = ranks[i + 1];
    FOUR_OF(n) if (next[k] != rank[k]) kept[rank[k]] = first + i;
}

KERNEL count_flagged(global uint *counts, global const uint *flags, uint n) {
    local uint scratch[SCAN_SCRATCH];
    uint first = get_group_id(0) * TILE + get_local_id(0), count = 0, total;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) count += min(first + k * GROUP < n ? flags[first + k * GROUP] : 0u, 1u);
    group_scan(scratch, count, &total);
    if (get_local_id(0) == 0) counts[get_group_id(0)] = total;
}

// Lists a tile's flagged positions in local memory first, so that neighbouring items write neighbouring words.
KERNEL keep_flagged(global uint *kept, global const uint *flags, global const uint *values, global const uint *bases,
                    uint has_values, uint places, uint n) {
    local uint tile[TILE];
    local uint scratch[SCAN_SCRATCH];
    uint me = get_local_id(0), first = get_group_id(0) * TILE, base = bases[get_group_id(0)], mine = 0, total;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) tile[k * GROUP + me] = first + k * GROUP + me < n ? flags[first + k * GROUP + me] : 0u;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) mine |= min(tile[me * ITEMS + k], 1u) << k;
    uint before = group_scan(scratch, popcount(mine), &total), word[ITEMS];
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        if (mine >> k & 1u) tile[before + popcount(LOW(mine, k))] = first + me * ITEMS + k;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // Another thread may have changed the flags since they were counted.
    total = min(total, places - base);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        word[k] = tile[k * GROUP + me];
        if (has_values != 0 && k * GROUP + me < total) word[k] = values[word[k]];
    }
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        if (k * GROUP + me < total) kept[base + k * GROUP + me] = word[k];
    }
}
