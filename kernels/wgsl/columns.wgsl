// Small steps on whole columns.

// == count_up
@group(0) @binding(0) var<storage, read_write> positions: array<u32>;
struct Args { n: u32 }

@compute @workgroup_size(GROUP)
fn count_up(item: Item) {
    let i = item.id.x;
    if i < args.n { positions[i] = i; }
}

// == draw_positions
@group(0) @binding(0) var<storage, read_write> positions: array<u32>;
struct Args { end: u32, n: u32 }

@compute @workgroup_size(GROUP)
fn draw_positions(item: Item) {
    let i = item.id.x;
    var hash = i + 1u;
    for (var k = 0u; k < 3u; k++) {
        hash *= 0x9e3779b1u;
        hash ^= hash >> 15u;
    }
    if i < args.n { positions[i] = hash % args.end; }
}

// == compare
@group(0) @binding(0) var<storage, read_write> flags: array<u32>;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<storage> b: array<u32>;
struct Args { fixed: u32, is_fixed: u32, how: u32, n: u32 }
const EQUAL = 0u;
const DIFFERENT = 1u;
const BOTH = 2u;

@compute @workgroup_size(GROUP)
fn compare(item: Item) {
    let i = item.id.x;
    if i >= args.n { return; }
    let x = a[i];
    var y = args.fixed;
    if args.is_fixed == 0 { y = b[i]; }
    switch args.how {
        case EQUAL { flags[i] = u32(x == y); }
        case DIFFERENT { flags[i] = u32(x != y); }
        case BOTH { flags[i] = u32(x != 0 && y != 0); }
        default { flags[i] = u32((x | y) != 0); }
    }
}

// == flag_changes
@group(0) @binding(0) var<storage, read_write> flags: array<u32>;
@group(0) @binding(1) var<storage> values: array<u32>;
@group(0) @binding(2) var<storage> earlier: array<u32>;
struct Args { has_earlier: u32, n: u32 }

@compute @workgroup_size(GROUP)
fn flag_changes(item: Item) {
    let i = item.id.x;
    if i >= args.n { return; }
    flags[i] = u32(i == 0 || values[i] != values[i - 1] || (args.has_earlier != 0 && earlier[i] != 0));
}

// == mark_ids
@group(0) @binding(0) var<storage, read_write> bits: array<atomic<u32>>;
@group(0) @binding(1) var<storage> ids: array<u32>;
struct Args { first: u32, end: u32, n: u32 }

@compute @workgroup_size(GROUP)
fn mark_ids(item: Item) {
    let i = item.id.x;
    if i >= args.n { return; }
    let id = ids[args.first + i];
    if id < args.end && (i == 0 || ids[args.first + i - 1] != id) { atomicOr(&bits[id / 32], 1u << (id % 32)); }
}

// == count_marks
@group(0) @binding(0) var<storage, read_write> counts: array<u32>;
@group(0) @binding(1) var<storage> bits: array<u32>;
struct Args { n: u32 }

@compute @workgroup_size(GROUP)
fn count_marks(item: Item) {
    let i = item.id.x;
    if i < args.n { counts[i] = countOneBits(bits[i]); }
}

// == list_marks
@group(0) @binding(0) var<storage, read_write> ids: array<u32>;
@group(0) @binding(1) var<storage> bits: array<u32>;
@group(0) @binding(2) var<storage> ranks: array<u32>;
struct Args { n: u32 }

@compute @workgroup_size(GROUP)
fn list_marks(item: Item) {
    let i = item.id.x;
    if i >= args.n { return; }
    var at = ranks[i];
    for (var rest = bits[i]; rest != 0; rest &= rest - 1) {
        ids[at] = i * 32 + firstTrailingBit(rest);
        at++;
    }
}
