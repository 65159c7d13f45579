// The order of numbers of any type, from their words. Nothing here needs a float or a 64-bit type.

#define SIGN 0x80000000u
// The bits of a format.
#define IS_WIDE(format) (((format) & 1u) != 0)
#define IS_SIGNED(format) (((format) & 2u) != 0)
#define IS_REAL(format) (((format) & 4u) != 0)
#define IS_EXACT(format) (((format) & 8u) != 0)
#define IS_DESCENDING(format) (((format) & 16u) != 0)
#define INFINITE(format) (IS_WIDE(format) ? 0x7ff00000u : 0x7f800000u)

#define LOCAL_BINS 2048

uint2 number_at(global const uint *words, uint i, uint format) {
    return (uint2)(words[IS_WIDE(format) ? 2 * i + 1 : i], IS_WIDE(format) ? words[2 * i] : 0u);
}

// The two words of the host's `Arithmetic::key`. That of a 32-bit number is the first.
uint2 key_of(uint2 number, uint format) {
    uint high = number.x, low = number.y;
    if (!IS_REAL(format)) {
        uint flip = IS_DESCENDING(format) ? NONE : 0u;
        return (uint2)(high ^ flip ^ (IS_SIGNED(format) ? SIGN : 0u), low ^ flip);
    }
    uint size = high & ~SIGN;
    bool is_negative = (high != size) != IS_DESCENDING(format);
    if (!IS_EXACT(format)) {
        if (size + min(low, 1u) > INFINITE(format)) return (uint2)(NONE, NONE);
        is_negative = is_negative && (size | low) != 0;
    }
    low = IS_WIDE(format) ? (is_negative ? ~low : low) + 1 : 0u;
    return (uint2)((is_negative ? ~size : size) + INFINITE(format) + (low == 0 ? 1u : 0u), low);
}

uint2 key_at(global const uint *words, uint i, uint format) {
    return key_of(number_at(words, i, format), format);
}

bool is_below(uint2 a, uint2 b) {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

KERNEL order_keys(global uint *highs, global uint *lows, global const uint *words, uint format, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint2 key = key_at(words, i, format);
    highs[i] = key.x;
    if (IS_WIDE(format)) lows[i] = key.y;
}

KERNEL from_keys(global uint *words, global const uint *highs, global const uint *lows, uint format, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint high = highs[i], low = IS_WIDE(format) ? lows[i] : 0u;
    if (IS_REAL(format)) {
        high -= INFINITE(format) + (low == 0 ? 1u : 0u);
        low = high & SIGN ? ~(low - 1) : low - 1;
        high = high & SIGN ? high ^ ~SIGN : high;
    } else if (IS_SIGNED(format)) {
        high ^= SIGN;
    }
    words[IS_WIDE(format) ? 2 * i + 1 : i] = high;
    if (IS_WIDE(format)) words[2 * i] = low;
}

// How many of some sorted numbers are below a key, or else are not above it.
uint count_below(global const uint *sorted, uint high, uint2 key, bool counts_equal, uint format) {
    uint low = 0;
    while (low < high) {
        uint middle = low + (high - low) / 2;
        uint2 other = key_at(sorted, middle, format);
        if (counts_equal ? !is_below(key, other) : is_below(other, key)) low = middle + 1;
        else high = middle;
    }
    return low;
}

KERNEL search(global uint *positions, global const uint *sorted, global const uint *wanted, uint len, uint format, uint n) {
    uint i = get_global_id(0);
    if (i < n) positions[i] = count_below(sorted, len, key_at(wanted, i, format), false, format);
}

// A group counts the first bins in local memory, so that few bins do not make a queue of atomics.
KERNEL histogram(global uint *counts, global const uint *words, global const uint *edges, uint bins, uint format, uint n) {
    local uint here[LOCAL_BINS];
    uint me = get_local_id(0), first = get_group_id(0) * TILE, end = min(n - first, (uint)TILE);
    uint near = min(bins, (uint)LOCAL_BINS);
    for (uint bin = me; bin < near; bin += GROUP) here[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = me; at < end; at += GROUP) {
        uint bin = count_below(edges, bins + 1, key_at(words, first + at, format), true, format) - 1;
        if (bin < near) atomic_inc(&here[bin]);
        else if (bin < bins) atomic_inc(&counts[bin]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = me; bin < near; bin += GROUP) {
        if (here[bin] != 0) atomic_add(&counts[bin], here[bin]);
    }
}

// A key and then a position, so no two are equal. One that stands for nothing is all NONE.
typedef struct {
    uint high;
    uint low;
    uint position;
} Rank;

bool precedes(Rank a, Rank b) {
    return (a.high < b.high) | ((a.high == b.high) & ((a.low < b.low) | ((a.low == b.low) & (a.position < b.position))));
}

uint place_among(local const Rank *others, uint count, Rank rank) {
    uint place = 0;
#pragma unroll 8
    for (uint at = 0; at < count; at++) place += precedes(others[at], rank) ? 1u : 0u;
    return place;
}

// The positions of the `most` first numbers in each tile of each row. A row has `width` numbers, or
// else so many `candidates`, which are what an earlier launch found.
//
// Each item offers its own first. The offer in the last place that is wanted is a bar, which only the
// numbers of so many items can pass.
KERNEL first_ranks(global uint *firsts, global const uint *words, global const uint *candidates, uint has_candidates,
                   uint width, uint most, uint format) {
    local Rank offers[GROUP], passed[FEW * ITEMS], bar;
    local uint count;
    const Rank nothing = {NONE, NONE, NONE};
    uint me = get_local_id(0), group = get_group_id(0), tiles = (width + TILE - 1) / TILE;
    uint start = group / tiles * width, first = group % tiles * TILE + me;
    Rank own[ITEMS], best = nothing;
    uint2 numbers[ITEMS];
    // With no branch among the loads, they are all under way at once.
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint at = start + min(first + k * GROUP, width - 1), candidate = candidates[has_candidates != 0 ? at : 0];
        own[k].position = first + k * GROUP >= width ? NONE : has_candidates != 0 ? candidate : at;
    }
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) numbers[k] = number_at(words, own[k].position == NONE ? 0 : own[k].position, format);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        if (first - me + k * GROUP >= width) continue;
        uint2 key = own[k].position == NONE ? (uint2)(NONE, NONE) : key_of(numbers[k], format);
        own[k].high = key.x;
        own[k].low = key.y;
        if (precedes(own[k], best)) best = own[k];
    }
    offers[me] = best;
    if (me == 0) bar = nothing, count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (best.position != NONE && place_among(offers, min(width, (uint)GROUP), best) == most - 1) bar = best;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        if (own[k].position != NONE && !precedes(bar, own[k])) passed[atomic_inc(&count)] = own[k];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = me; at < max(count, most); at += GROUP) {
        uint place = at < count ? place_among(passed, count, passed[at]) : at;
        if (place < most) firsts[group * most + place] = at < count ? passed[at].position : NONE;
    }
}

KERNEL pick_labelled(global uint *picked, global uint *picked_labels, global const uint *words, global const uint *positions,
                     global const uint *labels, uint count, uint width, uint format, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint at = positions[i];
    uint2 number = (uint2)(NONE, NONE);
    if (at < count) number = number_at(words, at, format);
    picked[IS_WIDE(format) ? 2 * i + 1 : i] = number.x;
    if (IS_WIDE(format)) picked[2 * i] = number.y;
    picked_labels[i] = key_of(number, format).x == NONE ? NONE : labels[at % width];
}
