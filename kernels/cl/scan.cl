// Sums and prefix sums of whole columns.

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

#if HAS_CHAINS
#define SCAN_ITEMS CHAINED_ITEMS
#define LOOK_BACK 32
#define BASES volatile global ulong *links, uint epoch
#define LINK_FOR(group) links[(group) * LINK_STRIDE]

// The sum of the tiles before this one. Each item reads one earlier link, as far back as the nearest whole one.
NUMBER look_back(local NUMBER *scratch, local uint *nearest, BASES, NUMBER total) {
    uint me = get_local_id(0), group = get_group_id(0), end = group;
    if (me == 0) {
        LINK_FOR(group) = LINK_OF(OWN_SUM, total);
        *nearest = NONE;
    }
    NUMBER base = 0;
    for (bool is_done = group == 0; !is_done; end -= LOOK_BACK) {
        ulong link = LINK_OF(WHOLE_SUM, 0);
        if (me < LOOK_BACK && me < end) link = awaited(&LINK_FOR(end - 1 - me), epoch);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < LOOK_BACK && IS_WHOLE(link)) atomic_min(nearest, me);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint last = *nearest;
        NUMBER sum;
        group_scan(scratch, me <= last ? (NUMBER)(uint)link : (NUMBER)0, &sum);
        base = PLUS(base, sum);
        is_done = last != NONE;
    }
    if (me == 0) LINK_FOR(group) = LINK_OF(WHOLE_SUM, PLUS(base, total));
    return base;
}
#else
#define SCAN_ITEMS ITEMS
#define BASES global const NUMBER *bases, uint is_scanned

// The sum of the tiles before this one. Unless the host has scanned their sums, each group adds them up.
NUMBER base_of(local NUMBER *scratch, BASES) {
    uint group = get_group_id(0), end = is_scanned != 0 ? group + 1 : group;
    NUMBER own = 0, base;
    for (uint at = get_local_id(0) + (is_scanned != 0 ? group : 0u); at < end; at += GROUP) own = PLUS(own, bases[at]);
    group_scan(scratch, own, &base);
    return base;
}
#endif

// Fills so many places of `sums`, which may be `values`, from `n` values.
KERNEL scan_tiles(global NUMBER *sums, global const NUMBER *values, BASES, uint n, uint places, uint is_inclusive) {
    local NUMBER tile[SCAN_ITEMS * GROUP];
    local NUMBER scratch[SCAN_SCRATCH];
#if HAS_CHAINS
    local uint nearest;
#endif
    uint me = get_local_id(0), group = get_group_id(0), first = group * SCAN_ITEMS * GROUP;
#pragma unroll
    for (uint k = 0; k < SCAN_ITEMS; k++) {
        uint at = k * GROUP + me;
        tile[at] = at < n - first ? values[first + at] : (NUMBER)0;
    }
#if !HAS_CHAINS
    NUMBER base = base_of(scratch, bases, is_scanned);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    NUMBER sum = 0, total;
#pragma unroll
    for (uint k = 0; k < SCAN_ITEMS; k++) sum = PLUS(sum, tile[me * SCAN_ITEMS + k]);
    sum = group_scan(scratch, sum, &total);
#if HAS_CHAINS
    NUMBER base = look_back(scratch, &nearest, links, epoch, total);
#endif
    sum = PLUS(sum, base);
#pragma unroll
    for (uint k = 0; k < SCAN_ITEMS; k++) {
        NUMBER next = PLUS(sum, tile[me * SCAN_ITEMS + k]);
        tile[me * SCAN_ITEMS + k] = is_inclusive != 0 ? next : sum;
        sum = next;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < SCAN_ITEMS; k++) {
        uint at = k * GROUP + me;
        if (at < places - first) sums[first + at] = tile[at];
    }
}
