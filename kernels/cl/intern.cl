// Finding equal atoms, by linear probing in a table of ids.
//
// While a batch is added, its atom `i` goes by the provisional id `atoms + i`. Of equal atoms the
// lowest id keeps the cell, so the outcome does not depend on the order in which items run.

uint first_hash(uint head, uint len) {
    return mix_word(mix_word(0, head), len);
}

// The host has put the hashes of long atoms in place already.
KERNEL hash_atoms(global uint *hashes, global uint *cursors, global const Record *batch, global const uint *words,
                  uint hash_mask, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = batch[i];
    uint count = words_of(record), hash = first_hash(record.head, record.len);
    if (count > SHORT_WORDS) hash = hashes[i];
    else for (uint k = 0; k < count; k++) hash = mix_word(hash, words[record.start + k]);
    hash = mix_word(hash, count) & hash_mask;
    hashes[i] = hash;
    cursors[i] = hash;
}

bool same_words(global const uint *a, global const uint *b, uint count) {
    for (uint k = 0; k < count; k++) {
        if (a[k] != b[k]) return false;
    }
    return true;
}

// Long contents pass for now, and `compare_chunks` has the last word on them.
bool same_atom(Record a, global const uint *a_words, Record b, global const uint *b_words) {
    if (a.head != b.head || a.len != b.len) return false;
    return words_of(a) > SHORT_WORDS || same_words(a_words + a.start, b_words + b.start, words_of(a));
}

// Moves each cursor to the cell of an equal atom, or else to an empty one, which it takes if `claim`.
KERNEL probe(global uint *cells, global uint *cursors, global const Record *records, global const uint *pool,
             global const uint *hashes, global const Record *batch, global const uint *words,
             global const uint *batch_hashes, uint cell_mask, uint atoms, uint claim, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = batch[i];
    uint hash = batch_hashes[i], cell = cursors[i] & cell_mask;
    for (;; cell = (cell + 1) & cell_mask) {
        uint other = claim != 0 ? atomic_cmpxchg(&cells[cell], NONE, atoms + i) : cells[cell];
        if (other == NONE) break;
        if (other < atoms) {
            if (hashes[other] == hash && same_atom(record, words, records[other], pool)) break;
        } else if (batch_hashes[other - atoms] == hash && same_atom(record, words, batch[other - atoms], words)) {
            if (atoms + i < other) atomic_min(&cells[cell], atoms + i);
            break;
        }
    }
    cursors[i] = cell;
}

// A chunk is a long atom's index and a position in its content. Each is compared with the same
// words of the atom in the cell at which the probe stopped.
KERNEL compare_chunks(global uint *differs, global const uint *chunks, global const uint *cells, global const uint *cursors,
                      global const Record *records, global const uint *pool, global const Record *batch,
                      global const uint *words, uint atoms, uint n) {
    uint chunk = get_global_id(0);
    if (chunk >= n) return;
    uint i = chunks[2 * chunk], from = chunks[2 * chunk + 1], other = cells[cursors[i]];
    uint count = min(words_of(batch[i]) - from, (uint)SHORT_WORDS);
    global const uint *mine = words + batch[i].start + from;
    bool same = true;
    if (other < atoms) same = same_words(mine, pool + records[other].start + from, count);
    else if (other != NONE) same = same_words(mine, words + batch[other - atoms].start + from, count);
    differs[chunk] = same ? 0u : 1u;
}

// Links from columns need no records: row `i` has its `width` children at `words[i * width]`.
KERNEL hash_rows(global uint *words, global uint *hashes, global uint *ids, global const uint *columns, uint head,
                 uint unordered, uint width, uint hash_mask, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    global uint *row = words + i * width;
    for (uint column = 0; column < width; column++) {
        uint child = columns[column * n + i], at = column;
        for (; unordered != 0 && at > 0 && row[at - 1] > child; at--) row[at] = row[at - 1];
        row[at] = child;
    }
    uint hash = first_hash(head, width);
    for (uint k = 0; k < width; k++) hash = mix_word(hash, row[k]);
    hashes[i] = mix_word(hash, width) & hash_mask;
    ids[i] = atoms + i;
}

// `probe` for rows. A row that meets no equal one keeps its provisional id, and so is spared a
// second visit to its cell. Equal rows set both their ids to NONE, to be read once all have probed.
KERNEL probe_rows(global uint *cells, global uint *cursors, global uint *ids, global const Record *records,
                  global const uint *pool, global const uint *hashes, global const uint *words,
                  global const uint *batch_hashes, uint head, uint width, uint cell_mask, uint atoms, uint claim, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = {head, i * width, width};
    uint hash = batch_hashes[i], cell = hash & cell_mask;
    for (;; cell = (cell + 1) & cell_mask) {
        uint other = claim != 0 ? atomic_cmpxchg(&cells[cell], NONE, atoms + i) : cells[cell];
        if (other == NONE) {
            if (claim == 0) ids[i] = NONE;
            break;
        } else if (other < atoms) {
            if (hashes[other] != hash || !same_atom(record, words, records[other], pool)) continue;
            ids[i] = other;
            break;
        } else if (same_words(words + record.start, words + (other - atoms) * width, width)) {
            if (atoms + i < other) atomic_min(&cells[cell], atoms + i);
            ids[i] = NONE;
            ids[other - atoms] = NONE;
            break;
        }
    }
    cursors[i] = cell;
}

// Reads who kept the cell of each atom whose id is NONE, and sets a bit for each that is not new.
KERNEL read_claims(global uint *ids, global uint *repeats, global const uint *cells, global const uint *cursors, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    if (ids[i] == NONE) ids[i] = cells[cursors[i]];
    if (ids[i] != atoms + i) atomic_or(&repeats[i / 32], 1u << i % 32);
}

// `read_claims` for rows that all differ, and were only looked up.
KERNEL claim_missing(global uint *ids, global uint *repeats, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    if (ids[i] == NONE) ids[i] = atoms + i;
    else atomic_or(&repeats[i / 32], 1u << i % 32);
}

// Closes the gaps that repeats leave among the provisional ids. Counting them by the bit keeps
// these lookups in the cache.
uint final_id(global const uint *repeats, global const uint *repeats_before, uint atoms, uint id) {
    return id < atoms || id == NONE ? id : id - marks_before(repeats, repeats_before, id - atoms);
}

// Appends the new records, still pointing into the batch, and makes every id final.
KERNEL append_new(global uint *ids, global Record *records, global uint *hashes, global const uint *repeats,
                  global const uint *repeats_before, global const Record *batch, global const uint *batch_hashes,
                  uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint provisional = ids[i], id = final_id(repeats, repeats_before, atoms, provisional);
    ids[i] = id;
    if (provisional != atoms + i) return;
    records[id] = batch[i];
    hashes[id] = batch_hashes[i];
}

// `append_new` for rows, whose children go straight into the pool from `base` on.
KERNEL append_rows(global uint *ids, global Record *records, global uint *hashes, global uint *pool,
                   global const uint *repeats, global const uint *repeats_before, global const uint *words,
                   global const uint *batch_hashes, uint head, uint width, uint base, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint provisional = ids[i], id = final_id(repeats, repeats_before, atoms, provisional);
    ids[i] = id;
    if (provisional != atoms + i) return;
    Record record = {head, base + (id - atoms) * width, width};
    records[id] = record;
    hashes[id] = batch_hashes[i];
    for (uint k = 0; k < width; k++) pool[record.start + k] = words[i * width + k];
}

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
    for (uint k = 0; k < ITEMS; k++) {
        if (first + k * GROUP < n) cells[first + k * GROUP] = final_id(repeats, repeats_before, atoms, id[k]);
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
