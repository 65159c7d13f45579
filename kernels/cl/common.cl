// What the table's kernels share. GROUP, TILE, SHORT_WORDS and each HAS_ name are defined by the host.

#define ITEMS (TILE / GROUP)
#define NONE 0xffffffffu
#define NODE 1u
#define LINK 2u
#define LOW(word, bits) ((word) & ((1u << (bits)) - 1))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// A GPU cannot start groups as fast as they would pass over a word each. So the commonest kernels take
// four of `n` elements to an item, as `i` and `k`, and load for all of them before they store for any.
#define FOUR_OF(n) for (uint k = 0, i = get_group_id(0) * 4 * GROUP + get_local_id(0); k < 4; k++, i += GROUP) if (i < (n))

typedef struct {
    uint head;
    uint start;
    uint len;
} Record;

uint kind_of(Record record) {
    return record.head >> 16;
}

uint words_of(Record record) {
    return kind_of(record) == NODE ? (record.len + 3) / 4 : record.len;
}

// The first position in [low, high) whose value is not below `wanted`, else `high`.
uint lower_bound(global const uint *sorted, uint low, uint high, uint wanted) {
    while (low < high) {
        uint middle = low + (high - low) / 2;
        if (sorted[middle] < wanted) low = middle + 1;
        else high = middle;
    }
    return low;
}

// The position of `wanted` in [low, high), or NONE.
uint position_in(global const uint *sorted, uint low, uint high, uint wanted) {
    uint at = lower_bound(sorted, low, high, wanted);
    return at < high && sorted[at] == wanted ? at : NONE;
}

// The segment that holds this item's `element`. `first_segments` narrows the search to its group's.
uint segment_of(global const uint *offsets, global const uint *first_segments, uint element) {
    uint group = get_group_id(0);
    return lower_bound(offsets, first_segments[group] + 1, first_segments[group + 1] + 1, element + 1) - 1;
}

// The bits that are set before bit `i`, given how many are before each word.
uint marks_before(global const uint *bits, global const uint *before, uint i) {
    return before[i / 32] + popcount(LOW(bits[i / 32], i % 32));
}

uint mix_word(uint hash, uint word) {
    hash = (hash ^ word) * 0x9e3779b1u;
    return hash ^ hash >> 15;
}

// A list for each row, in `list_values`. If `parent_count` is NONE, every row has the list [start, end);
// otherwise each row has that of its parent, and `end` only bounds them.
#define LISTS global const uint *list_values, global const uint *list_offsets, global const uint *parents, \
              uint parent_count, uint start, uint end
#define LIST_OF(row) list_of(list_offsets, parents, parent_count, start, end, row)

typedef struct {
    uint start;
    uint end;
} List;

List list_of(global const uint *list_offsets, global const uint *parents, uint parent_count, uint start, uint end, uint row) {
    List list = {start, end};
    if (parent_count != NONE) {
        uint parent = parents[row];
        list.end = parent < parent_count ? min(list_offsets[parent + 1], end) : 0u;
        list.start = parent < parent_count ? min(list_offsets[parent], list.end) : 0u;
    }
    return list;
}
