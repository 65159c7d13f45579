// For buffers that wgpu holds in pieces.

uint scattered(uint at) { return at * 2654435761u; }

kernel void scatter(global uint *out, uint mask) {
    out[get_global_id(0)] = scattered(get_global_id(0)) >> 8 & mask;
}

// Counts the words that are not as `scatter` leaves them, reading from the end.
kernel void count_wrong(global uint *wrong, global const uint4 *words, uint mask) {
    uint at = get_global_size(0) - 1 - get_global_id(0);
    uint4 wanted = (4 * at + (uint4)(0, 1, 2, 3)) * scattered(1) >> 8 & mask;
    if (any(words[at] != wanted)) atomic_inc(wrong);
}

// Counts the rows that are not those of `scatter`, sorted stably, with their positions.
kernel void count_unsorted(global uint *wrong, global uint *keys, global uint *places, uint mask) {
    uint at = get_global_id(0), key = keys[at], place = places[at];
    bool follows = at == 0 || keys[at - 1] < key || (keys[at - 1] == key && places[at - 1] < place);
    if (!follows || place >= get_global_size(0) || key != (scattered(place) >> 8 & mask)) {
        atomic_inc(wrong);
    }
}

kernel void digits(global uint *out, uint place, uint base) {
    out[get_global_id(0)] = (uint)get_global_id(0) / place % base;
}

typedef struct __attribute__((packed)) { uchar tag; short small; uint words[2]; } record;

// Records of 11 bytes, so that some lie across any border.
kernel void shift_records(global uchar *bytes, ulong first) {
    global record *own = (global record *)(bytes + first) + get_global_id(0);
    record copy = *own;
    copy.tag++, copy.small++, copy.words[0]++, copy.words[1]++;
    *own = copy;
}

kernel void count_up(global uint *counts, ulong first) {
    atomic_add(counts + first + get_global_id(0) % 8, 2);
}
