// `intern.cl` for links from columns. They need no records: row `i` has its `width` children at
// `words[i * width]`.

KERNEL hash_rows(global uint *words, global uint *hashes, global uint *ids, global const uint *columns, uint head,
                 uint unordered, uint width, uint hash_mask, uint atoms, uint n) {
    // Most links are ordered pairs.
    if (width == 2 && unordered == 0) {
        uint2 pair[4];
        FOUR_OF(n) pair[k] = (uint2)(columns[i], columns[n + i]);
        FOUR_OF(n) {
            vstore2(pair[k], i, words);
            hashes[i] = mix_word(mix_word(mix_word(first_hash(head, 2), pair[k].x), pair[k].y), 2) & hash_mask;
        }
    } else FOUR_OF(n) {
        global uint *row = words + i * width;
        for (uint column = 0; column < width; column++) {
            uint child = columns[column * n + i], at = column;
            for (; unordered != 0 && at > 0 && row[at - 1] > child; at--) row[at] = row[at - 1];
            row[at] = child;
        }
        uint hash = first_hash(head, width);
        for (uint at = 0; at < width; at++) hash = mix_word(hash, row[at]);
        hashes[i] = mix_word(hash, width) & hash_mask;
    }
    FOUR_OF(n) ids[i] = atoms + i;
}

// `probe` for rows. A row that meets no equal one keeps its provisional id, and so is spared a
// second visit to its cell. Equal rows set both their ids to NONE, to be read once all have probed.
//
// If `order` is not 0, the hashes have been sorted so that their cells are near each other, and from
// there on `batch_hashes` has each one's row. Only equal rows then get cursors.
KERNEL probe_rows(global uint *cells, global uint *cursors, global uint *ids, global const Record *records,
                  global const uint *pool, global const uint *hashes, global const uint *words,
                  global const uint *batch_hashes, uint order, uint head, uint width, uint cell_mask, uint atoms,
                  uint claim, uint n) {
    uint nth = get_global_id(0);
    if (nth >= n) return;
    uint i = order != 0 ? batch_hashes[order + nth] : nth, hash = batch_hashes[nth], cell = hash & cell_mask;
    Record record = {head, i * width, width};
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
            if (order != 0) cursors[i] = cursors[other - atoms] = cell;
            break;
        }
    }
    if (order == 0) cursors[i] = cell;
}

// `read_claims` for rows that all differ, and were only looked up.
KERNEL claim_missing(global uint *ids, global uint *repeats, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    if (ids[i] == NONE) ids[i] = atoms + i;
    else atomic_or(&repeats[i / 32], 1u << i % 32);
}

// `append_new` for rows, whose children go straight into the pool from `base` on.
KERNEL append_rows(global uint *ids, global Record *records, global uint *hashes, global uint *pool,
                   global const uint *repeats, global const uint *repeats_before, global const uint *words,
                   global const uint *batch_hashes, uint head, uint width, uint base, uint atoms, uint n) {
    uint provisional[4], id[4], hash[4];
    uint2 ends[4];
    FOUR_OF(n) {
        provisional[k] = ids[i];
        hash[k] = batch_hashes[i];
        ends[k] = (uint2)(words[i * width], words[i * width + width - 1]);
    }
    FOUR_OF(n) id[k] = final_id(repeats, repeats_before, atoms, provisional[k]);
    FOUR_OF(n) {
        ids[i] = id[k];
        if (provisional[k] != atoms + i) continue;
        Record record = {head, base + (id[k] - atoms) * width, width};
        records[id[k]] = record;
        hashes[id[k]] = hash[k];
        pool[record.start] = ends[k].x;
        for (uint at = 1; at + 1 < width; at++) pool[record.start + at] = words[i * width + at];
        pool[record.start + width - 1] = ends[k].y;
    }
}
