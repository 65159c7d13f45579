// Keeping the cells of `intern.cl` true.

// Two ways to make the ids in the cells final: for a small batch, and for a large one.
KERNEL renumber_claimed_cells(global uint *cells, global const uint *cursors, global const uint *ids, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i < n && ids[i] >= atoms) cells[cursors[i]] = ids[i];
}

KERNEL renumber_all_cells(global uint *cells, global const uint *repeats, global const uint *repeats_before, uint atoms, uint n) {
    uint first = get_group_id(0) * TILE + get_local_id(0);
    uint id[ITEMS];
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) id[k] = first + k * GROUP < n ? cells[first + k * GROUP] : NONE;
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) id[k] = final_id(repeats, repeats_before, atoms, id[k]);
#pragma unroll
    for (uint k = 0; k < ITEMS; k++) {
        if (first + k * GROUP < n) cells[first + k * GROUP] = id[k];
    }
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
