// Distances from query vectors to rows that are read where they are stored. ROW_LANES is defined by the host.

#if IS_FLOAT

#define COSINE 0u
#define EUCLIDEAN 1u
#define ROWS (GROUP / ROW_LANES)
// An item starts so many loads at once, which keeps the memory busy.
#define LOADS 12

// Neighbouring groups take the same rows for different queries, so that a batch finds them in cache.
// The distances are words, since not every device keeps a NaN in a float.
KERNEL distances(global uint *distances, global const NUMBER *rows, global const uint *positions,
                 global const NUMBER *queries, uint stored, uint width, uint query_count, uint metric, uint n) {
    // Each row's sums are followed by a gap, which keeps the rows on different banks.
    local NUMBER products[GROUP + ROWS], row_squares[GROUP + ROWS], query_squares[GROUP + ROWS];
    uint me = get_local_id(0), query = get_group_id(0) % query_count, first = get_group_id(0) / query_count * ROWS;
    uint nth = first + me / ROW_LANES, row = nth < n ? positions[nth] : NONE;
    NUMBER product = 0, row_square = 0, query_square = 0;
    if (row < stored) {
        for (uint at = me % ROW_LANES; at < width; at += LOADS * ROW_LANES) {
            NUMBER x[LOADS];
#pragma unroll
            for (uint k = 0; k < LOADS; k++) {
                uint column = at + k * ROW_LANES;
                x[k] = column < width ? rows[row * width + column] : (NUMBER)0;
            }
#pragma unroll
            for (uint k = 0; k < LOADS; k++) {
                uint column = at + k * ROW_LANES;
                NUMBER y = column < width ? queries[query * width + column] : (NUMBER)0;
                product += metric == EUCLIDEAN ? (x[k] - y) * (x[k] - y) : x[k] * y;
                row_square += x[k] * x[k];
                query_square += y * y;
            }
        }
    }
    products[me + me / ROW_LANES] = product;
    row_squares[me + me / ROW_LANES] = row_square;
    query_squares[me + me / ROW_LANES] = query_square;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me >= ROWS || first + me >= n) return;
    product = row_square = query_square = 0;
#pragma unroll
    for (uint k = 0; k < ROW_LANES; k++) {
        product += products[me * (ROW_LANES + 1) + k];
        row_square += row_squares[me * (ROW_LANES + 1) + k];
        query_square += query_squares[me * (ROW_LANES + 1) + k];
    }
    NUMBER lengths = sqrt(row_square) * sqrt(query_square);
    NUMBER distance = metric == COSINE ? 1 - product / lengths : metric == EUCLIDEAN ? sqrt(product) : -product;
    uint missing = positions[first + me] >= stored || (metric == COSINE && lengths == 0) ? NONE : 0u;
    uint place = query * n + first + me;
#if IS_DOUBLE
    distances[2 * place] = as_uint2(distance).x;
    distances[2 * place + 1] = as_uint2(distance).y | missing;
#else
    distances[place] = as_uint(distance) | missing;
#endif
}

#endif
