// Small steps on whole columns.

#define EQUAL 0u
#define DIFFERENT 1u
#define BOTH 2u
#define EITHER 3u

KERNEL count_up(global uint *positions, uint step, uint n) {
    uint i = get_global_id(0);
    if (i < n) positions[i] = i * step;
}

KERNEL draw_positions(global uint *positions, uint end, uint n) {
    uint i = get_global_id(0), hash = i + 1;
    for (uint k = 0; k < 3; k++) {
        hash *= 0x9e3779b1u;
        hash ^= hash >> 15;
    }
    if (i < n) positions[i] = hash % end;
}

KERNEL compare(global uint *flags, global const uint *a, global const uint *b, uint fixed, uint is_fixed, uint how, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint x = a[i], y = is_fixed != 0 ? fixed : b[i];
    bool holds = how == EQUAL ? x == y : how == DIFFERENT ? x != y : how == BOTH ? x != 0 && y != 0
               : how == EITHER ? (x | y) != 0 : x >= y;
    flags[i] = holds ? 1u : 0u;
}

KERNEL flag_changes(global uint *flags, global const uint *values, global const uint *earlier, uint has_earlier, uint n) {
    uint i = get_global_id(0);
    if (i < n) flags[i] = i == 0 || values[i] != values[i - 1] || (has_earlier != 0 && earlier[i] != 0) ? 1u : 0u;
}

// Sets a bit for each id. An item leaves a repeat to the one before it, which spares a sorted hub's atomics.
KERNEL mark_ids(global uint *bits, global const uint *ids, uint first, uint end, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint id = ids[first + i];
    if (id < end && (i == 0 || ids[first + i - 1] != id)) atomic_or(&bits[id / 32], 1u << id % 32);
}

KERNEL count_marks(global uint *counts, global const uint *bits, uint n) {
    uint i = get_global_id(0);
    if (i < n) counts[i] = popcount(bits[i]);
}

KERNEL list_marks(global uint *ids, global const uint *bits, global const uint *ranks, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint at = ranks[i];
    for (uint rest = bits[i]; rest != 0; rest &= rest - 1) ids[at++] = i * 32 + popcount(~rest & (rest - 1));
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
