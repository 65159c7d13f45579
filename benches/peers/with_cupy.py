"""Peers written with CuPy, and CUB called through it."""

import ctypes
import functools
import subprocess

import cupy
from cupyx.scipy.sparse import csr_matrix
from members import BEST, member_pairs
from serve import Run, serve

ADD = """
extern "C" __global__ void add(float *out, const float *x, const float *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = x[i] + y[i];
}"""


def launch(items: str) -> tuple[float, Run]:
    add, group = cupy.RawKernel(ADD, "add"), (int(items),)
    out, x, y = (cupy.full(group, value, dtype=cupy.float32) for value in (0, 1.25, 2.5))
    args = (out, x, y, cupy.uint32(items))

    def run() -> None:
        add((1,), group, args)

    run()
    return float(out[0]), run


@functools.cache
def built(name: str) -> ctypes.CDLL:
    build = f"nvcc -O3 -arch=native -shared -Xcompiler -fPIC {name}.cu -o {name}.so"
    subprocess.run(build.split(), check=True)
    return ctypes.CDLL(f"./{name}.so")


def column(what: str) -> tuple[int, Run]:
    function = getattr(built("cub_columns"), f"column_{what}")
    values = cupy.fromfile("values.u32", dtype=cupy.uint32)
    arrays = [values, values % 2, cupy.empty_like(values)]

    def run() -> int:
        return int(function(*(ctypes.c_void_p(array.data.ptr) for array in arrays), len(values)))

    return int(arrays[2][run() // 2]), run


def sort(bits: str) -> tuple[int, Run]:
    sort_pairs = built("cub_sort").sort_pairs
    keys = cupy.fromfile("ends.u32", dtype=cupy.uint32)
    values = cupy.arange(len(keys), dtype=cupy.uint32)
    arrays = [keys, cupy.empty_like(keys), values, cupy.empty_like(values)]

    def run() -> None:
        pointers = (ctypes.c_void_p(array.data.ptr) for array in arrays)
        assert sort_pairs(*pointers, len(keys), int(bits)) == 0

    run()
    return int(arrays[3][len(keys) // 2]), run


def cosine(folder: str) -> tuple[str, Run]:
    genes, terms = map(cupy.asarray, member_pairs(folder))
    by_term = csr_matrix((cupy.ones(len(genes)), (terms, genes)))
    by_gene = by_term.T.tocsr()

    def run() -> tuple[cupy.ndarray, cupy.ndarray]:
        scale = 1 / cupy.sqrt(cupy.diff(by_term.indptr))
        shared = (by_term @ by_gene).tocoo()
        scores = shared.data * scale[shared.row] * scale[shared.col] * (shared.row != shared.col)
        order = cupy.lexsort(cupy.stack([-scores, shared.row]))
        is_early = cupy.ones(len(order), dtype=bool)
        is_early[BEST:] = shared.row[BEST:] != shared.row[:-BEST]
        picked = order[is_early]
        return shared.col[picked], scores[picked]

    kept = run()[1]
    return f"{int(cupy.count_nonzero(kept))} {float(kept.sum()):.3f}", run


if __name__ == "__main__":
    serve(launch, column, sort, cosine, wait=cupy.cuda.runtime.deviceSynchronize)
