// Hashing, comparing and numbering atoms, for `intern.cl` and its kin.

uint first_hash(uint head, uint len) {
    return mix_word(mix_word(0, head), len);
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

// Closes the gaps that repeats leave among the provisional ids. Counting them by the bit keeps
// these lookups in the cache.
uint final_id(global const uint *repeats, global const uint *repeats_before, uint atoms, uint id) {
    return id < atoms || id == NONE ? id : id - marks_before(repeats, repeats_before, id - atoms);
}
