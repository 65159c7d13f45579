// Prefix sums in a group of NUMBER, which the host defines. The table's saturate, so that the host can
// see an overflow. The others are done in WRAPPING, which is unsigned for an integer, and use no sub-groups.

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

#if HAS_CHAINS
// Groups can pass sums down a chain of links, each a sum below a tag, and so read their input once.
// A group first offers its own sum, and later that with all before it. Tags from another `epoch` are stale.
#define OWN_SUM (2 * epoch)
#define WHOLE_SUM (2 * epoch + 1)
#define LINK_OF(tag, sum) ((ulong)(tag) << 32 | (uint)(sum))
#define IS_WHOLE(link) ((uint)((link) >> 32) == WHOLE_SUM)

ulong awaited(volatile global const ulong *place, uint epoch) {
    ulong link = *place;
    while ((uint)(link >> 33) != epoch) link = *place;
    return link;
}
#endif
