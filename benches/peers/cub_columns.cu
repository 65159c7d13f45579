// CUB's operations on one column. Each gives the length of its result, and allocates its scratch memory once.

#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

template <typename Call> static void run(Call call) {
    static void *scratch = nullptr;
    static size_t bytes = 0;
    if (!scratch && (call(scratch, bytes) != cudaSuccess || cudaMalloc(&scratch, bytes) != cudaSuccess)) abort();
    if (call(scratch, bytes) != cudaSuccess) abort();
}

static unsigned on_host(const unsigned *number) {
    unsigned copy;
    if (cudaMemcpy(&copy, number, sizeof copy, cudaMemcpyDeviceToHost) != cudaSuccess) abort();
    return copy;
}

#define COLUMN(name) extern "C" int name(const unsigned *values, const unsigned *flags, unsigned *out, int n)

COLUMN(column_sum) {
    run([&](void *scratch, size_t &bytes) { return cub::DeviceReduce::Sum(scratch, bytes, values, out, n); });
    on_host(out);
    return 1;
}

COLUMN(column_sort) {
    run([&](void *scratch, size_t &bytes) { return cub::DeviceRadixSort::SortKeys(scratch, bytes, values, out, n); });
    return n;
}

COLUMN(column_scan) {
    run([&](void *scratch, size_t &bytes) { return cub::DeviceScan::InclusiveSum(scratch, bytes, values, out, n); });
    return n;
}

COLUMN(column_compact) {
    static unsigned *count = nullptr;
    if (!count && cudaMalloc(&count, sizeof *count) != cudaSuccess) abort();
    run([&](void *scratch, size_t &bytes) { return cub::DeviceSelect::Flagged(scratch, bytes, values, flags, out, count, n); });
    return on_host(count);
}
