// One pass of a stable radix sort of pairs, on 8 bits of the key.

#if HAS_WARPS
#define SORT_TILE (WARP_SORT_ITEMS * GROUP)
#else
#define SORT_TILE TILE
#endif
#define SORT_ITEMS (SORT_TILE / GROUP)
// Another thread may change the keys after they were counted, which must not lead outside the output.
#define PLACE(at) min(at, n - 1)
#define DIGITS 256
#define DIGIT(key) (((key) >> shift) & 255u)
// The digits that one item looks after are `me`, `me + GROUP` and so on.
#define OWN_DIGITS (DIGITS / GROUP)

// What the first count finds out, in words that start as zeros.
#define LARGEST 0
#define IS_UNSORTED 1

// Whether one of this item's keys in a tile is below the key before. Keys in no order show it at once.
bool descends(global const uint *keys, uint tile, uint n) {
    uint first = tile * SORT_TILE, end = min(n - first, (uint)SORT_TILE);
    for (uint at = get_local_id(0); at < end; at += GROUP) {
        if (keys[first + at] < keys[max(first + at, 1u) - 1]) return true;
    }
    return false;
}

#if HAS_CHAINS

// `counts` starts as zeros. It gets the number of keys with each digit, for each pass from this one on,
// and the chains follow those. A key's leading digits are often 0, so that digit is not counted.
#define CHAINS_IN(counts) ((volatile global ulong *)(counts + 4 * DIGITS))

KERNEL count_digits(global uint *counts, global uint *survey, global const uint *keys, uint n, uint shift, uint tiles) {
    local uint bins[4 * DIGITS];
    local uint here[2];
    uint me = get_local_id(0), mine = 0;
    bool is_unsorted = false;
#pragma unroll
    for (uint pass = 0; pass < 4; pass++) bins[pass * DIGITS + me] = 0;
    if (me < 2) here[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint tile = get_group_id(0); tile < tiles; tile += get_num_groups(0)) {
        uint key[SORT_ITEMS], first = tile * SORT_TILE;
#pragma unroll
        for (uint k = 0; k < SORT_ITEMS; k++) key[k] = k * GROUP + me < n - first ? keys[first + k * GROUP + me] : 0u;
#pragma unroll
        for (uint k = 0; k < SORT_ITEMS; k++) {
#pragma unroll
            for (uint pass = 0; pass < 4; pass++) {
                uint digit = key[k] >> shift >> 8 * pass & 255u;
                if (digit != 0) atomic_inc(&bins[pass * DIGITS + digit]);
            }
            mine = max(mine, key[k]);
        }
        is_unsorted = is_unsorted || descends(keys, tile, n);
    }
    atomic_max(&here[LARGEST], mine);
    if (is_unsorted) atomic_max(&here[IS_UNSORTED], 1u);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = me; at + shift / 8 * DIGITS < 4 * DIGITS; at += DIGITS) {
        if (bins[at] != 0) atomic_add(&counts[shift / 8 * DIGITS + at], bins[at]);
    }
    if (me < 2) atomic_max(&survey[me], here[me]);
}

#else

// Counts digit by digit, then tile by tile, so that a scan gives each run's place in the output.
KERNEL count_digits(global uint *counts, global uint *survey, global const uint *keys, uint n, uint shift, uint tiles) {
    local uint bins[DIGITS];
    local uint here[2];
    uint me = get_local_id(0), first = get_group_id(0) * SORT_TILE + me;
    uint key[SORT_ITEMS];
#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) key[k] = first + k * GROUP < n ? keys[first + k * GROUP] : 0u;
#pragma unroll
    for (uint k = 0; k < OWN_DIGITS; k++) bins[k * GROUP + me] = 0;
    if (me < 2) here[me] = 0;
    uint mine = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < SORT_ITEMS; k++) {
        if (first + k * GROUP < n) atomic_inc(&bins[DIGIT(key[k])]);
        mine = max(mine, key[k]);
    }
    if (shift == 0) atomic_max(&here[LARGEST], mine);
    if (shift == 0 && descends(keys, get_group_id(0), n)) atomic_max(&here[IS_UNSORTED], 1u);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < OWN_DIGITS; k++) counts[(k * GROUP + me) * tiles + get_group_id(0)] = bins[k * GROUP + me];
    if (shift == 0 && me < 2) atomic_max(&survey[me], here[me]);
}

#endif

#if !HAS_WARPS

// While a tile is sorted, an entry is its key's digit above its position in the tile.
#define POSITION_BITS 12
#define ENTRY_BITS (POSITION_BITS + 8)

// Each item has 16 counters of 16 bits: nibbles 0 to 7 in the low halves of 8 words, the rest in
// the high halves. A gap after every 8 words keeps the scan of them free of bank conflicts.
#define COUNTER(i) counters[(i) + (i) / 8]

// Sorts a tile's entries, stably, by the 4 bits from `bit` up.
void sort_by_nibble(local uint *tile, local uint *counters, local uint *scratch, uint bit) {
    uint me = get_local_id(0), low = 0, high = 0;
    uint entry[ITEMS];
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint word = tile[me * ITEMS + k], nibble = LOW(word >> bit, 4), field = nibble % 8 * 4;
        uint equal_before = LOW((nibble < 8 ? low : high) >> field, 4);
        entry[k] = word | equal_before << ENTRY_BITS;
        low += nibble < 8 ? 1u << field : 0u;
        high += nibble < 8 ? 0u : 1u << field;
    }
#pragma unroll
    for (uint j = 0; j < 8; j++) COUNTER(j * GROUP + me) = LOW(low >> 4 * j, 4) | LOW(high >> 4 * j, 4) << 16;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint sum = 0, total;
#pragma unroll
    for (uint j = 0; j < 8; j++) sum += COUNTER(me * 8 + j);
    sum = group_scan(scratch, sum, &total);
    sum += total << 16;
#pragma unroll
    for (uint j = 0; j < 8; j++) {
        uint count = COUNTER(me * 8 + j);
        COUNTER(me * 8 + j) = sum;
        sum += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint nibble = LOW(entry[k] >> bit, 4);
        uint before = LOW(COUNTER(nibble % 8 * GROUP + me) >> nibble / 8 * 16, 16);
        tile[before + (entry[k] >> ENTRY_BITS)] = LOW(entry[k], ENTRY_BITS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Sorts each tile in local memory first, so that neighbouring items write neighbouring words.
KERNEL scatter_pairs(global uint *sorted_keys, global uint *sorted_values, global const uint *keys,
                     global const uint *values, global const uint *places, uint n, uint shift, uint tiles,
                     uint has_values) {
    local uint tile[TILE];
    local uint counters[GROUP * 9];
    local uint scratch[SCAN_SCRATCH];
    local uint bases[DIGITS];
    uint me = get_local_id(0), first = get_group_id(0) * TILE, present = n - first;
    uint word[ITEMS], entry[ITEMS];

#pragma unroll
    for (uint k = 0; k < OWN_DIGITS; k++) bases[k * GROUP + me] = places[(k * GROUP + me) * tiles + get_group_id(0)];
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        // Padding has the highest digit, so it stays at the tile's end.
        word[k] = k * GROUP + me < present ? keys[first + k * GROUP + me] : NONE;
    }
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) tile[k * GROUP + me] = DIGIT(word[k]) << POSITION_BITS | (k * GROUP + me);
    barrier(CLK_LOCAL_MEM_FENCE);
    sort_by_nibble(tile, counters, scratch, POSITION_BITS);
    sort_by_nibble(tile, counters, scratch, POSITION_BITS + 4);

#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        entry[k] = tile[at];
        uint digit = entry[k] >> POSITION_BITS;
        if (at == 0 || tile[at - 1] >> POSITION_BITS != digit) bases[digit] -= at;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        tile[at] = word[k];
        word[k] = has_values != 0 && at < present ? values[first + at] : 0u;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        if (at < present) sorted_keys[PLACE(bases[entry[k] >> POSITION_BITS] + at)] = tile[LOW(entry[k], POSITION_BITS)];
    }
    if (has_values == 0) return;
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (uint k = 0; k < ITEMS; k++) tile[k * GROUP + me] = word[k];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = k * GROUP + me;
        if (at < present) sorted_values[PLACE(bases[entry[k] >> POSITION_BITS] + at)] = tile[LOW(entry[k], POSITION_BITS)];
    }
}

#endif
