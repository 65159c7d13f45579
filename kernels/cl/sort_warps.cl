// `scatter_pairs` for GPUs where the 32 items of a warp can rank their digits by voting.
//
// Its tile is over twice as large, which matters most: the longer each digit's run, the fewer writes
// cover only part of a sector of memory. A group has one item for each digit.

#if HAS_WARPS

#define LANES 32

#if HAS_PTX
typedef ushort Counter;

// The lanes of this warp that agree with this one on whether `bit` is 0.
uint agreeing_on(uint bit) {
    uint agreeing;
    asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0;"
                 "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
                 : "=r"(agreeing) : "r"(bit));
    return agreeing;
}

void warp_barrier(void) {
    asm volatile("bar.warp.sync 0xffffffff;" : : : "memory");
}

uint from_lane_below(uint value, uint distance) {
    uint below;
    asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, 0xffffffff;" : "=r"(below) : "r"(value), "r"(distance));
    return below;
}
#else
// Shaders store less than a word only by atomics.
typedef uint Counter;

// A wider sub-group is several warps.
uint agreeing_on(uint bit) {
    uint4 votes = sub_group_ballot(bit != 0);
    uint warp = get_sub_group_local_id() % get_max_sub_group_size() / LANES;
    uint own = warp == 0 ? votes.x : warp == 1 ? votes.y : warp == 2 ? votes.z : votes.w;
    return bit ? own : ~own;
}

#define warp_barrier() sub_group_barrier(CLK_LOCAL_MEM_FENCE)
#define from_lane_below sub_group_shuffle_up
#endif

// The lanes of this warp that have the same digit.
uint peers_of(uint digit) {
    uint peers = NONE;
#pragma unroll
    for (uint bit = 0; bit < 8; bit++) peers &= agreeing_on(digit & 1u << bit);
    return peers;
}

// As `group_scan`, through shuffles.
uint scan_by_warps(local uint *warp_totals, uint value) {
    uint me = get_local_id(0), sum = value;
#pragma unroll
    for (uint distance = 1; distance < LANES; distance *= 2) {
        uint below = from_lane_below(sum, distance);
        sum += me % LANES >= distance ? below : 0u;
    }
    if (me % LANES == LANES - 1) warp_totals[me / LANES] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint warp = 0; warp + 1 < GROUP / LANES; warp++) sum += warp < me / LANES ? warp_totals[warp] : 0u;
    return sum - value;
}

#if HAS_CHAINS
// How many keys go before this tile's keys with a digit. `link` is its own, in that digit's chain.
uint keys_before(volatile global ulong *link, uint epoch) {
    for (uint before = 0;;) {
        link -= DIGITS;
        ulong earlier = awaited(link, epoch);
        before += (uint)earlier;
        if (IS_WHOLE(earlier)) return before;
    }
}
#endif

KERNEL scatter_pairs(global uint *sorted_keys, global uint *sorted_values, global const uint *keys,
                     global const uint *values, global uint *places, uint n, uint shift, uint tiles,
                     uint has_values) {
    local uint tile[SORT_TILE];
    local Counter counters[GROUP / LANES * 256];
    local uint warp_totals[GROUP / LANES];
    local uint bases[GROUP];
    uint me = get_local_id(0), lane = me % LANES, first = get_group_id(0) * SORT_TILE, present = n - first;
    // A warp takes one stretch of the tile, a row of 32 at a time, so that its ranks keep the order.
    uint mine = me / LANES * LANES * SORT_ITEMS + lane;
    local Counter *warp_counters = counters + me / LANES * 256;
    uint word[SORT_ITEMS], rank[SORT_ITEMS];
    keys += first + mine;
    values += first + mine;

#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) word[k] = mine + k * LANES < present ? keys[k * LANES] : NONE;
#if HAS_CHAINS
    volatile global ulong *link = CHAINS_IN(places) + get_group_id(0) * DIGITS + me;
    uint epoch = shift + 1, place = 0;
    if (first == 0) {
        uint counted;
        place = group_scan(tile, places[shift / 8 * DIGITS + me], &counted);
        place += me == 0 ? 0u : n - counted;
    }
#else
    uint place = places[me * tiles + get_group_id(0)];
#endif
#pragma unroll
    for (uint k = 0; k < 256 / LANES; k++) warp_counters[k * LANES + lane] = 0;
    warp_barrier();

#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) {
        uint digit = DIGIT(word[k]), peers = peers_of(digit);
        rank[k] = warp_counters[digit] + popcount(LOW(peers, lane));
        warp_barrier();
        if (peers >> lane == 1) warp_counters[digit] = rank[k] + 1;
        warp_barrier();
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint count = 0;
#pragma unroll
    for (uint warp = 0; warp < GROUP / LANES; warp++) count += counters[warp * 256 + me];
#if HAS_CHAINS
    *link = first == 0 ? LINK_OF(WHOLE_SUM, place + count) : LINK_OF(OWN_SUM, count);
#endif
    uint start = scan_by_warps(warp_totals, count);
#pragma unroll
    for (uint warp = 0; warp < GROUP / LANES; warp++) {
        uint in_warp = counters[warp * 256 + me];
        counters[warp * 256 + me] = start;
        start += in_warp;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) {
        rank[k] += warp_counters[DIGIT(word[k])];
        tile[rank[k]] = word[k];
    }
#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) word[k] = has_values != 0 && mine + k * LANES < present ? values[k * LANES] : 0u;
#if HAS_CHAINS
    if (first != 0) {
        place = keys_before(link, epoch);
        *link = LINK_OF(WHOLE_SUM, place + count);
    }
#endif
    bases[me] = place - (start - count);
    barrier(CLK_LOCAL_MEM_FENCE);

    // Four to a word, since registers are what limits the groups that run at once.
    uint digits[(SORT_ITEMS + 3) / 4] = {0};
#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) {
        uint at = k * GROUP + me, key = tile[at];
        digits[k / 4] |= DIGIT(key) << k % 4 * 8;
        if (at < present) sorted_keys[PLACE(bases[DIGIT(key)] + at)] = key;
    }
    if (has_values == 0) return;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) tile[rank[k]] = word[k];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) {
        uint at = k * GROUP + me;
        if (at < present) sorted_values[PLACE(bases[LOW(digits[k / 4] >> k % 4 * 8, 8)] + at)] = tile[at];
    }
}

#endif
