// Putting ids in order with no radix sort.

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

// A stable sort of a few pairs, each of which counts those that go before it.
KERNEL sort_few(global uint *sorted_keys, global uint *sorted_values, global const uint *keys, global const uint *values,
                uint has_values, uint n) {
    uint i = get_global_id(0), place = 0;
    if (i >= n) return;
    uint key = keys[i];
#pragma unroll 8
    for (uint at = 0; at < n; at++) place += (keys[at] < key) | ((keys[at] == key) & (at < i));
    // Another thread may be changing the keys.
    place = min(place, n - 1);
    sorted_keys[place] = key;
    if (has_values != 0) sorted_values[place] = values[i];
}
