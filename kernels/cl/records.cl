// Moving records and their contents.

KERNEL gather_records(global Record *gathered, global const Record *records, global const uint *ids, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = {0, 0, 0};
    if (ids[i] < atoms) record = records[ids[i]];
    gathered[i] = record;
}

KERNEL scatter_records(global Record *records, global const Record *batch, global const uint *slots, uint base, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = batch[i];
    record.start += base;
    records[slots[i]] = record;
}

// The words of each record from `first` on, or 0 for those of another kind.
KERNEL measure_contents(global uint *sizes, global const Record *records, uint kind, uint first, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = records[first + i];
    sizes[i] = kind_of(record) == kind ? words_of(record) : 0u;
}

// Copies the measured contents end to end, from `base` on, with one item for each word.
KERNEL pack_contents(global uint *packed, global const uint *pool, global const Record *records, global const uint *offsets,
                     global const uint *first_segments, uint first, uint base, uint n) {
    uint word = get_global_id(0);
    if (word >= n) return;
    uint i = segment_of(offsets, first_segments, word);
    packed[base + word] = pool[records[first + i].start + word - offsets[i]];
}

KERNEL point_at_packed(global Record *records, global const uint *offsets, uint kind, uint first, uint base, uint n) {
    uint i = get_global_id(0);
    if (i < n && kind_of(records[first + i]) == kind) records[first + i].start = base + offsets[i];
}

// Counts runs of one type before it touches the shared counters, on which all items would queue.
KERNEL count_types(global uint *counts, global const Record *records, uint n) {
    uint first = get_group_id(0) * TILE + get_local_id(0), head = 0, run = 0;
    for (uint k = 0; k <= ITEMS; k++) {
        uint i = first + k * GROUP, next = k < ITEMS && i < n ? records[i].head : 0u;
        if (next != head) {
            if (head != 0) atomic_add(&counts[head & 0xffffu], run);
            head = next;
            run = 0;
        }
        run++;
    }
}

KERNEL read_heads(global uint *heads, global const Record *records, global const uint *ids, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i < n) heads[i] = ids[i] < atoms ? records[ids[i]].head : 0u;
}

KERNEL flag_heads(global uint *flags, global const Record *records, global const uint *heads, uint count, uint first, uint n) {
    uint i = get_global_id(0);
    if (i < n) flags[i] = position_in(heads, 0, count, records[first + i].head) != NONE ? 1u : 0u;
}

KERNEL read_arities(global uint *arities, global const Record *records, global const uint *links, uint head, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = {0, 0, 0};
    if (links[i] < atoms) record = records[links[i]];
    arities[i] = record.head == head ? record.len : NONE;
}

KERNEL read_children(global uint *children, global const Record *records, global const uint *pool, global const uint *links,
                     uint head, uint arity, uint position, uint atoms, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = {0, 0, 0};
    if (links[i] < atoms) record = records[links[i]];
    children[i] = record.head == head && record.len == arity ? pool[record.start + position] : NONE;
}
