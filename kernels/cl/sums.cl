// Sums, or extremes, of runs of rows, in a tree that their positions fix. NUMBER, IS_FLOAT and FAN_IN are defined by the host.

NUMBER folded(uint fold, NUMBER a, NUMBER b) {
#if IS_FLOAT
    return fold == 0 ? a + b : fold == 1 ? fmin(a, b) : fmax(a, b);
#else
    return fold == 0 ? PLUS(a, b) : fold == 1 ? min(a, b) : max(a, b);
#endif
}

// One round, with an item for each number. The first row of a run in a block takes in the run's
// rows at the block's further strides, none of which is such a first row itself.
KERNEL fold_runs(global NUMBER *rows, global const uint *keys, uint fold, uint stride, uint count, uint width, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    uint row = i / width, key = keys[row], nth = row / stride;
    bool opens_block = row % stride == 0 && nth % FAN_IN == 0;
    if (!opens_block && keys[row - 1] == key) return;
    NUMBER sum = rows[i];
    for (nth++; nth % FAN_IN != 0 && nth * stride < count && keys[nth * stride] == key; nth++) {
        sum = folded(fold, sum, rows[nth * stride * width + i % width]);
    }
    rows[i] = sum;
}

KERNEL add_folded(global NUMBER *totals, global const NUMBER *rows, global const uint *starts, uint fold, uint count, uint width,
                  uint n) {
    uint i = get_global_id(0);
    if (i < n && starts[i / width] < count) totals[i] = folded(fold, totals[i], rows[starts[i / width] * width + i % width]);
}
