// Finding equal atoms, by linear probing in a table of ids.
//
// While a batch is added, its atom `i` goes by the provisional id `atoms + i`. Of equal atoms the
// lowest id keeps the cell, so the outcome does not depend on the order in which items run.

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

// Reads who kept the cell of each atom whose id is NONE, and sets a bit for each that is not new.
KERNEL read_claims(global uint *ids, global uint *repeats, global const uint *cells, global const uint *cursors, uint atoms, uint n) {
    uint id[4];
    FOUR_OF(n) id[k] = ids[i];
    FOUR_OF(n) {
        if (id[k] == NONE) ids[i] = id[k] = cells[cursors[i]];
        if (id[k] != atoms + i) atomic_or(&repeats[i / 32], 1u << i % 32);
    }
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
