// The incoming index, and intersections in it.
//
// The index is each (child, link) pair, sorted by child and then by link. A link that holds an atom
// twice is there twice, and queries drop the repeat. It has one or two runs, which lie end to end
// in `links`: the main run, found through `offsets`, and a short one of the links added or stored since.

KERNEL list_pairs(global uint *children, global uint *links, global const uint *pool, global const Record *records,
                  global const uint *offsets, global const uint *first_segments, uint first, uint n) {
    uint pair = get_global_id(0);
    if (pair >= n) return;
    uint i = segment_of(offsets, first_segments, pair);
    children[pair] = pool[records[first + i].start + pair - offsets[i]];
    links[pair] = first + i;
}

// Where the pool is just the links' children in order, it is the pairs' first column as it stands.
// No link may be wide, since one item takes each.
KERNEL list_holders(global uint *links, global const Record *records, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    Record record = records[id];
    for (uint k = 0; kind_of(record) == LINK && k < record.len; k++) links[record.start + k] = id;
}

KERNEL find_offsets(global uint *offsets, global const uint *children, uint pairs, uint n) {
    uint atom = get_global_id(0);
    if (atom < n) offsets[atom] = lower_bound(children, 0, pairs, atom);
}

// Three bits that stand for an atom. A link's signature has those of all its children.
uint signature_of(uint atom) {
    uint hash = (atom + 1) * 0x9e3779b1u;
    return 1u << (hash >> 27) | 1u << LOW(hash >> 22, 5) | 1u << LOW(hash >> 17, 5);
}

// Beside each link, its signature, so that most links that lack an atom are passed over unsearched.
KERNEL sign_links(global uint *signatures, global const uint *links, global const Record *records, global const uint *pool,
                  uint narrow, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    Record record = records[links[i]];
    uint signature = kind_of(record) != LINK || record.len > narrow ? NONE : 0u;
    for (uint k = 0; signature != NONE && k < record.len; k++) signature |= signature_of(pool[record.start + k]);
    signatures[i] = signature;
}

// A task is one row in one run. It gets a start and an end in `links` for each of the row's atoms,
// the shortest range first, and then the row's signature. The links in the first range are its candidates.
KERNEL locate_sets(global uint *ranges, global uint *candidates, global const uint *columns, global const uint *offsets,
                   global const uint *recent_children, uint covered, uint main_pairs, uint recent_pairs, uint runs,
                   uint width, uint n) {
    uint task = get_global_id(0);
    if (task >= n) return;
    global uint *mine = ranges + (2 * width + 1) * task;
    uint shortest = 0, fewest = 0, signature = 0;
    for (uint column = 0; column < width; column++) {
        uint atom = columns[column * (n / runs) + task / runs], start = 0, end = 0;
        if (task % runs == 1 && atom != NONE) {
            start = main_pairs + lower_bound(recent_children, 0, recent_pairs, atom);
            end = main_pairs + lower_bound(recent_children, 0, recent_pairs, atom + 1);
        } else if (task % runs == 0 && atom < covered) {
            start = offsets[atom];
            end = offsets[atom + 1];
        }
        signature |= signature_of(atom);
        bool is_shortest = column == 0 || end - start < fewest;
        mine[2 * column] = is_shortest ? shortest : start;
        mine[2 * column + 1] = is_shortest ? shortest + fewest : end;
        if (is_shortest) {
            shortest = start;
            fewest = end - start;
        }
    }
    mine[0] = shortest;
    mine[1] = shortest + fewest;
    mine[2 * width] = signature;
    candidates[task] = fewest;
}

// The task that an item's candidate is in. It is looked up again only when a candidate is past it.
typedef struct {
    uint ranges;
    uint first_candidate;
    uint end_candidate;
    uint first_link;
    uint signature;
} Task;

Task task_of(uint candidate, global const uint *ranges, global const uint *offsets, global const uint *first_segments, uint width) {
    uint task = segment_of(offsets, first_segments, candidate), at = (2 * width + 1) * task;
    Task found = {at, offsets[task], offsets[task + 1], ranges[at], ranges[at + 2 * width]};
    return found;
}

// Sets a bit for each candidate that is in all of its task's ranges. A group takes a tile of
// candidates, so that a hub is spread over the device like anything else.
KERNEL match_candidates(global uint *matches, global const uint *links, global const uint *signatures, global const uint *ranges,
                        global const uint *offsets, global const uint *first_segments, uint signed_links, uint width, uint n) {
    local uint bits[TILE / 32];
    uint me = get_local_id(0), first = get_group_id(0) * TILE;
    if (me < TILE / 32) bits[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    Task task = {0, 0, 0, 0, 0};
    for (uint at = me; at < TILE && first + at < n; at += GROUP) {
        if (first + at >= task.end_candidate) task = task_of(first + at, ranges, offsets, first_segments, width);
        uint i = task.first_link + (first + at - task.first_candidate);
        if (i < signed_links && (signatures[i] & task.signature) != task.signature) continue;
        bool is_match = i == task.first_link || links[i - 1] != links[i];
        for (uint column = 1; is_match && column < width; column++) {
            uint start = ranges[task.ranges + 2 * column], end = ranges[task.ranges + 2 * column + 1];
            is_match = start == task.first_link || position_in(links, start, end, links[i]) != NONE;
        }
        if (is_match) atomic_or(&bits[at / 32], 1u << at % 32);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < TILE / 32) matches[first / 32 + me] = bits[me];
}

KERNEL list_matches(global uint *found, global const uint *matches, global const uint *before, global const uint *links,
                    global const uint *ranges, global const uint *offsets, global const uint *first_segments, uint width, uint n) {
    uint first = get_group_id(0) * TILE;
    if (before[first / 32] == before[(first + TILE) / 32]) return;
    Task task = {0, 0, 0, 0, 0};
    for (uint candidate = first + get_local_id(0); candidate < min(first + TILE, n); candidate += GROUP) {
        if (LOW(matches[candidate / 32] >> candidate % 32, 1) == 0) continue;
        if (candidate >= task.end_candidate) task = task_of(candidate, ranges, offsets, first_segments, width);
        found[marks_before(matches, before, candidate)] = links[task.first_link + (candidate - task.first_candidate)];
    }
}

KERNEL find_set_offsets(global uint *set_offsets, global const uint *matches, global const uint *before,
                        global const uint *offsets, uint runs, uint n) {
    uint row = get_global_id(0);
    if (row < n) set_offsets[row] = marks_before(matches, before, offsets[row * runs]);
}

// Here each row has two sets: its links in the main run, and in the recent one. A slot that has been
// stored in counts only in the second.
KERNEL flag_current(global uint *flags, global const uint *links, global const uint *set_offsets,
                    global const uint *stored, uint slots, uint sets, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint set = lower_bound(set_offsets, 0, sets, i + 1) - 1;
    flags[i] = set % 2 == 1 || position_in(stored, 0, slots, links[i]) == NONE;
}

KERNEL merge_sets(global uint *merged, global const uint *links, global const uint *set_offsets, uint sets, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint set = lower_bound(set_offsets, 0, sets, i + 1) - 1, other = set ^ 1;
    uint less = lower_bound(links, set_offsets[other], set_offsets[other + 1], links[i]) - set_offsets[other];
    merged[set_offsets[set & ~1u] + (i - set_offsets[set]) + less] = links[i];
}
