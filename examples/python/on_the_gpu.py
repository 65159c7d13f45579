"""Shares CUDA memory with PyTorch and CuPy, and checks addresses, lifetimes and the order of work.

It needs an NVIDIA GPU, and both libraries.
"""

import gc

import atomlane as al
import cupy
import numpy as np
import torch

N = 1 << 26
device = al.Device("cuda://")
program = device.build("""
    kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }
    kernel void slowly_fill(global float *x, float with) {
        float spent = x[get_global_id(0)];
        for (int i = 0; i < 2000; i++) spent = sin(spent);
        x[get_global_id(0)] = with + (spent > 2);
    }""")


def addresses_are_shared() -> None:
    tensor, array = torch.ones(N, device="cuda"), cupy.ones(N, dtype=cupy.float32)
    buffer = device.zeros(N)
    for name, theirs, ours in [
        ("from PyTorch", tensor.data_ptr(), device.from_dlpack(tensor).address),
        ("from CuPy", array.data.ptr, device.from_dlpack(array).address),
        ("to PyTorch", torch.from_dlpack(buffer).data_ptr(), buffer.address),
        ("to CuPy", cupy.from_dlpack(buffer).data.ptr, buffer.address),
    ]:
        print(f"{name}: {theirs:#x} and {ours:#x}")
        assert theirs == ours


def our_work_follows_theirs() -> None:
    for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
        for first in [0, 3]:
            with torch.cuda.stream(stream):
                tensor = torch.zeros(N, device="cuda")[first:]
                for _ in range(200):
                    tensor += 1
                program.scale(len(tensor), tensor, 2)
                assert bool((tensor == 400).all())
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.zeros(N, dtype=cupy.float32)
        for _ in range(200):
            array += 1
        program.scale(N, array, 2)
        assert bool((array == 400).all())


def their_work_follows_ours() -> None:
    for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
        with torch.cuda.stream(stream):
            buffer = device.zeros(N)
            program.slowly_fill(N, buffer, 7)
            assert bool((torch.from_dlpack(buffer) == 7).all())
    with cupy.cuda.Stream(non_blocking=True):
        buffer = device.zeros(N)
        program.slowly_fill(N, buffer, 7)
        assert bool((cupy.from_dlpack(buffer) == 7).all())


def memory_outlives_the_work_on_it() -> None:
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack((device.zeros(N) + 1).eval())
        total = torch.zeros(N, device="cuda")
        for _ in range(200):
            total += tensor
        del tensor
        gc.collect()
        device.zeros(N)  # The pool gives the same memory out again.
        assert bool((total == 200).all())


def values_stay_on_the_device() -> None:
    table, genes = al.Table(device), [al.Gene(name) for name in "abc"]
    table.add(*genes)
    embeddings = torch.rand(3, 8, device="cuda")
    table.scatter("embedding", genes, embeddings)
    gathered = table.gather("embedding", genes)
    vectors = torch.from_dlpack(gathered)
    assert vectors.data_ptr() == gathered.address and torch.equal(vectors, embeddings)
    on_host = np.ones(4, dtype=np.float32)
    program.scale(4, on_host, 2.5)
    assert on_host.tolist() == [2.5] * 4


if __name__ == "__main__":
    addresses_are_shared()
    our_work_follows_theirs()
    their_work_follows_ours()
    memory_outlives_the_work_on_it()
    values_stay_on_the_device()
    print("All is shared, and in order.")
