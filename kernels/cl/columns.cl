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
