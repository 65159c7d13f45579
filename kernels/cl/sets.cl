// Entering rows in a hash set or a bit matrix. `SetMemory` in atomlane-core gives the layouts.

#define ROWS 0
#define TROUBLE 1
#define STATUS_WORDS 4
#define FULL 1u
#define OUTSIDE 2u
#define TOO_MANY 3u
#define COLUMNS 4

// Whether a row was new. A word is written once, so a stale load can only cost an atomic.
bool enter_in_matrix(global uint *cells, uint width, uint span, const uint *row) {
    uint at = STATUS_WORDS + width * span, place = 0;
    bool is_inside = true;
#pragma unroll
    for (uint c = 0; c < COLUMNS; c++) {
        if (c < width) {
            at += place;
            place = row[c] < span ? cells[STATUS_WORDS + c * span + row[c]] : NONE;
            is_inside = is_inside && place != NONE;
        }
    }
    if (!is_inside) {
        cells[TROUBLE] = OUTSIDE;
        return false;
    }
    uint bit = 1u << place % 32;
    at += place / 32;
    return (cells[at] & bit) == 0 && (atomic_or(&cells[at], bit) & bit) == 0;
}

bool enter_in_hash_set(global uint *cells, uint width, uint mask, const uint *row) {
    uint hash = 0;
#pragma unroll
    for (uint c = 0; c < COLUMNS; c++) hash = c < width ? mix_word(hash, row[c]) : hash;
    hash = mix_word(hash, width);
    for (uint probe = 0; probe < MOST_PROBES; probe++) {
        uint at = STATUS_WORDS + ((hash + probe) & mask) * width;
        bool is_same = true, is_new = false;
#pragma unroll
        for (uint c = 0; c < COLUMNS; c++) {
            if (c < width && is_same) {
                uint found = cells[at + c];
                if (found == NONE) found = atomic_cmpxchg(&cells[at + c], NONE, row[c]);
                is_new = found == NONE;
                is_same = is_new || found == row[c];
            }
        }
        if (is_same) return is_new;
    }
    cells[TROUBLE] = FULL;
    return false;
}

KERNEL locate_lists(global uint *lengths, global uint *starts, LISTS, uint n) {
    uint row = get_global_id(0);
    if (row >= n) return;
    List list = LIST_OF(row);
    lengths[row] = list.end - list.start;
    starts[row] = list.start;
}

// A row is `first`, `second` and `third`, as far as it has those, with a value put in at `place`. If
// `most` is not 0, each of the `n` rows has a list of values, and the host need not know how many.
// The groups share the candidates evenly. A group logs its new rows with one atomic.
KERNEL enter_rows(global uint *cells, global uint *log, global const uint *offsets, global const uint *starts,
                  global const uint *values, global const uint *first, global const uint *second,
                  global const uint *third, uint width, uint mask, uint span, uint capacity, uint place,
                  uint most, uint n) {
    local uint new_here, first_logged;
    uint me = get_local_id(0), total = most != 0 ? offsets[n] : n;
    if (total > most && most != 0) {
        cells[TROUBLE] = TOO_MANY;
        total = 0;
    }
    uint blocks = total / GROUP + 1, share = blocks / get_num_groups(0) + 1;
    uint block = min((uint)get_group_id(0) * share, blocks), end = min(block + share, blocks);
    uint low = 0, high = n;
    if (most != 0 && block < end && end < blocks) high = lower_bound(offsets, 0, n, end * GROUP);
    if (me == 0) new_here = first_logged = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (; block < end; block++) {
        uint candidate = block * GROUP + me, row[COLUMNS] = {0, 0, 0, 0};
        bool is_new = false;
        // Once the log has overflowed the set is made again, so nothing more need be entered.
        if (candidate < total && first_logged <= capacity) {
            uint from = candidate, position = candidate;
            if (most != 0) {
                from = low = lower_bound(offsets, low + 1, high, candidate + 1) - 1;
                position = starts[from] + (candidate - offsets[from]);
            }
            uint value = values[position];
            uint a = width > 1 ? first[from] : 0u, b = width > 2 ? second[from] : 0u, c = width > 3 ? third[from] : 0u;
            row[0] = place == 0 ? value : a;
            row[1] = place == 1 ? value : place < 1 ? a : b;
            row[2] = place == 2 ? value : place < 2 ? b : c;
            row[3] = place == 3 ? value : c;
            is_new = span != 0 ? enter_in_matrix(cells, width, span, row) : enter_in_hash_set(cells, width, mask, row);
        }
        // With no capacity, rows that are in the log already are only entered.
        is_new = is_new && capacity != 0;
        uint nth = is_new ? atomic_inc(&new_here) : 0u;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me == 0 && new_here != 0) {
            first_logged = atomic_add(&cells[ROWS], new_here);
            new_here = 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_new && first_logged + nth < capacity) {
#pragma unroll
            for (uint c = 0; c < COLUMNS; c++) {
                if (c < width) log[c * capacity + first_logged + nth] = row[c];
            }
        }
    }
}
