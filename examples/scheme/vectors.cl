kernel void multiply(global double *product, global const double *x, global const double *y, ulong n) {
    size_t i = get_global_id(0);
    if (i < n) product[i] = x[i] * y[i];
}

kernel void add(global double *sum, global const double *x, global const double *y, ulong n) {
    size_t i = get_global_id(0);
    if (i < n) sum[i] = x[i] + y[i];
}
