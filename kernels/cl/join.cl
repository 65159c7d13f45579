// One step of a join: the values that are in all of a row's lists. Each side of the join takes its own
// launch, so that no kernel needs more than 8 buffers.

KERNEL seek(global uint *positions, global const uint *wanted, LISTS, uint n) {
    uint row = get_global_id(0);
    if (row >= n) return;
    List list = LIST_OF(row);
    uint value = wanted[row];
    // No value repeats, so those at the ends bound the position. Where ids have no gaps, that finds it.
    if (list.end - list.start > 16) {
        uint last = list.end - 1, span = last - list.start;
        uint above = value - list_values[list.start], below = list_values[last] - value;
        list.end = list.start + min(above, span) + 1;
        list.start = last - min(below, span);
    }
    positions[row] = position_in(list_values, list.start, list.end, value);
}

KERNEL keep_shortest(global uint *lengths, global uint *shortest, LISTS, uint side, uint n) {
    uint row = get_global_id(0);
    if (row >= n) return;
    List list = LIST_OF(row);
    if (side == 0 || list.end - list.start < lengths[row]) {
        lengths[row] = list.end - list.start;
        shortest[row] = side;
    }
}

KERNEL find_rows(global uint *rows, global const uint *offsets, global const uint *first_segments, uint first, uint n) {
    uint i = get_global_id(0);
    if (i < n) rows[i] = segment_of(offsets, first_segments, first + i);
}

// Reads the candidates of the rows whose shortest list is on this side.
KERNEL propose(global uint *values, global uint *positions, global const uint *rows, global const uint *offsets,
               global const uint *shortest, LISTS, uint side, uint first, uint n) {
    uint i = get_global_id(0);
    if (i >= n || shortest[rows[i]] != side) return;
    uint row = rows[i];
    List list = LIST_OF(row);
    uint position = list.start + (first + i - offsets[row]);
    values[i] = position < list.end ? list_values[position] : NONE;
    positions[i] = position;
}

// Looks on this side for the candidates of the other sides.
KERNEL confirm(global uint *is_match, global uint *positions, global const uint *values, global const uint *rows,
               global const uint *shortest, LISTS, uint side, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    bool matches = side == 0 || is_match[i] != 0;
    if (matches && shortest[rows[i]] != side) {
        List list = LIST_OF(rows[i]);
        uint position = position_in(list_values, list.start, list.end, values[i]);
        positions[i] = position;
        matches = position != NONE;
    }
    is_match[i] = matches ? 1u : 0u;
}
