"""Peers written with NumPy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from serve import Run, serve


def operands(length: str) -> list[NDArray[np.float64]]:
    return [(np.arange(int(length)) % period).astype(np.float64) for period in (7, 5, 3)]


def fused(length: str) -> tuple[int, Run]:
    """Works in place, so that no run allocates."""
    x, y, z = operands(length)
    left, right = np.empty_like(x), np.empty_like(x)

    def run() -> float:
        np.add(np.multiply(x, y, out=left), z, out=left)
        return float(left @ np.subtract(x, z, out=right))

    return int(run()), run


def column(what: str) -> tuple[int, Run]:
    values = np.fromfile("values.u32", dtype=np.uint32)
    flags, out = values % 2 == 1, np.empty_like(values)

    def sort() -> NDArray[np.uint32]:
        np.copyto(out, values)
        out.sort()
        return out

    works: dict[str, Callable[[], NDArray[np.uint32]]] = {
        "sum": lambda: values.sum(dtype=np.uint32, keepdims=True),
        "sort": sort,
        "scan": lambda: np.cumsum(values, dtype=np.uint32, out=out),
        "compact": lambda: np.compress(flags, values),
    }
    result = works[what]()
    return int(result[len(result) // 2]), works[what]


def nearest() -> tuple[int, Run]:
    query, picked = np.fromfile("query.f32", np.float32), np.fromfile("picked.u32", np.uint32)
    vectors = np.fromfile("vectors.f32", np.float32).reshape(-1, len(query))
    rows = np.empty((len(picked), len(query)), np.float32)

    def run() -> NDArray[np.uint32]:
        products = np.take(vectors, picked, axis=0, out=rows, mode="clip") @ query
        best = np.argpartition(products, -10)[-10:]
        return picked[best[np.argsort(-products[best])]]

    return int(run().sum()), run


if __name__ == "__main__":
    serve(fused, column, nearest)
