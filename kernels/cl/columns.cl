// Small steps on whole columns.

#define EQUAL 0u
#define DIFFERENT 1u
#define BOTH 2u
#define EITHER 3u

KERNEL count_up(global uint *positions, uint start, uint step, uint n) {
    FOUR_OF(n) positions[i] = start + i * step;
}

KERNEL copy_words(global uint *copy, global const uint *values, uint first, uint n) {
    uint word[4];
    FOUR_OF(n) word[k] = values[first + i];
    FOUR_OF(n) copy[i] = word[k];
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
    uint xs[4], ys[4];
    FOUR_OF(n) xs[k] = a[i], ys[k] = is_fixed != 0 ? fixed : b[i];
    FOUR_OF(n) {
        uint x = xs[k], y = ys[k];
        bool holds = how == EQUAL ? x == y : how == DIFFERENT ? x != y : how == BOTH ? x != 0 && y != 0
                   : how == EITHER ? (x | y) != 0 : x >= y;
        flags[i] = holds ? 1u : 0u;
    }
}

KERNEL flag_changes(global uint *flags, global const uint *values, global const uint *earlier, uint has_earlier, uint n) {
    uint change[4];
    FOUR_OF(n) change[k] = (values[i] ^ values[max(i, 1u) - 1]) | (has_earlier != 0 ? earlier[i] : 0u);
    FOUR_OF(n) flags[i] = i == 0 || change[k] != 0 ? 1u : 0u;
}

// The segment of each group's first element, of `n` from `first` on; and last, that of the last.
KERNEL find_first_segments(global uint *first_segments, global const uint *offsets, uint segments, uint first, uint n,
                           uint per_group, uint groups) {
    uint group = get_global_id(0);
    if (group > groups) return;
    first_segments[group] = lower_bound(offsets, 1, segments, first + min(group * per_group, n - 1) + 1) - 1;
}

// An element is a word of the rows that are gathered.
KERNEL gather(global uint *gathered, global const uint *values, global const uint *positions, uint rows, uint width, uint n) {
    uint row[4], word[4];
    FOUR_OF(n) row[k] = positions[width == 1 ? i : i / width];
    FOUR_OF(n) word[k] = row[k] < rows ? values[width == 1 ? row[k] : row[k] * width + i % width] : NONE;
    FOUR_OF(n) gathered[i] = word[k];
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
