"""Peers written with PyOpenCL: its own algorithms on the first GPU, and a launch on any device."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, scan, tools
from serve import Run, serve

DEVICES = [device for platform in cl.get_platforms() for device in platform.get_devices()]
queues: dict[cl.Device, cl.CommandQueue] = {}


def queue_on(is_wanted: Callable[[cl.Device], bool]) -> cl.CommandQueue:
    device = next(filter(is_wanted, DEVICES))
    if device not in queues:
        queues[device] = cl.CommandQueue(cl.Context([device]))
    return queues[device]


def launch(name: str, items: str) -> tuple[float, Run]:
    queue, n = queue_on(lambda device: device.name.strip() == name), int(items)
    add = cl.Program(queue.context, Path("add.cl").read_text()).build().add
    add.set_scalar_arg_dtypes([None, None, None, np.uint32])
    arrays = [array.to_device(queue, np.full(n, value, np.float32)) for value in (0, 1.25, 2.5)]
    (out, x, y), size = (own.data for own in arrays), (n,)

    def run() -> None:
        add(queue, size, size, out, x, y, n)

    run()
    return float(arrays[0].get()[0]), run


def column(what: str) -> tuple[int, Run]:
    queue = queue_on(lambda device: device.type & cl.device_type.GPU)
    context, pool = queue.context, tools.MemoryPool(tools.ImmediateAllocator(queue))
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
    serve(launch, column, wait=lambda: [queue.finish() for queue in queues.values()])
