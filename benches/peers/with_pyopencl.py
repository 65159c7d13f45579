"""Peers written with PyOpenCL's own algorithms, on the first GPU."""

from collections.abc import Callable

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, scan, tools
from serve import Run, serve

devices = (device for platform in cl.get_platforms() for device in platform.get_devices())
context = cl.Context([next(device for device in devices if device.type & cl.device_type.GPU)])
queue = cl.CommandQueue(context)
pool = tools.MemoryPool(tools.ImmediateAllocator(queue))


def column(what: str) -> tuple[int, Run]:
    values = array.to_device(queue, np.fromfile("values.u32", dtype=np.uint32), allocator=pool)
    flags, out = values & 1, array.empty_like(values)
    if what == "sum":
        return int(array.sum(values).get()), lambda: array.sum(values).get()

    def compact() -> array.Array:
        kept, count, _ = algorithm.copy_if(values, "flags[i] != 0", [("flags", flags)])
        return kept[: int(count.get())]

    run: Callable[[], array.Array] = compact
    if what == "sort":
        sorter = algorithm.RadixSort(context, "uint *keys", "keys[i]", ["keys"])
        run = lambda: sorter(values, key_bits=32, allocator=pool)[0][0]  # noqa: E731
    elif what == "scan":
        scanner = scan.InclusiveScanKernel(context, np.uint32, "a+b", neutral="0")
        run = lambda: scanner(values, out, allocator=pool)  # noqa: E731
    result = run()
    return int(result[len(result) // 2].get()), run


if __name__ == "__main__":
    serve(column, wait=queue.finish)
