// Keeping the cells of `intern.cl` true.

// Two ways to make the ids in the cells final: for a small batch, and for a large one.
KERNEL renumber_claimed_cells(global uint *cells, global const uint *cursors, global const uint *ids, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i < n && ids[i] >= atoms) cells[cursors[i]] = ids[i];
}

KERNEL renumber_all_cells(global uint *cells, global const uint2 *repeats, uint atoms, uint n) {
    uint first = get_group_id(0) * TILE + get_local_id(0);
    uint id[ITEMS];
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) id[k] = first + k * GROUP < n ? cells[first + k * GROUP] : NONE;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        uint nth = id[k] < atoms || id[k] == NONE ? 0u : id[k] - atoms;
        uint2 pair = repeats[nth / 32];
        id[k] -= pair.y + popcount(LOW(pair.x, nth % 32));
    }
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        if (first + k * GROUP < n) cells[first + k * GROUP] = id[k];
    }
}

// Each word of bits beside its count, so that `renumber_all_cells` jumps to one place for a cell, not two.
KERNEL pair_repeats(global uint2 *pairs, global const uint *repeats, global const uint *repeats_before, uint n) {
    uint i = get_global_id(0);
    if (i < n) pairs[i] = (uint2)(repeats[i], repeats_before[i]);
}

// Fills empty cells from the stored hashes. The atoms are distinct, so none is compared.
KERNEL rehash(global uint *cells, global const uint *hashes, uint cell_mask, uint first, uint n) {
    if (get_global_id(0) >= n) return;
    uint id = first + get_global_id(0);
    uint cell = hashes[id] & cell_mask;
    while (atomic_cmpxchg(&cells[cell], NONE, id) != NONE) cell = (cell + 1) & cell_mask;
}

// Empties records. Each gets a hash of its own, so that those of one content do not crowd together.
KERNEL erase_atoms(global Record *records, global uint *hashes, global const uint *ids, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n || ids[i] >= atoms) return;
    Record empty = {0, 0, 0};
    records[ids[i]] = empty;
    hashes[ids[i]] = first_hash(ids[i], 0);
}
