"""Peers written with PyTorch, on the GPU."""

import numpy as np
import torch
from serve import Run, sampled_nodes, serve


def load(name: str) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(name, dtype=np.int32)).cuda()


def index(nodes: str) -> tuple[int, Run]:
    ends = load("ends.u32")
    bounds = torch.arange(int(nodes) + 1, dtype=torch.int32, device="cuda")

    def run() -> tuple[torch.Tensor, torch.Tensor]:
        targets, positions = torch.sort(ends, stable=True)
        return torch.searchsorted(targets, bounds, out_int32=True), positions

    offsets, positions = run()
    sets = (positions[offsets[n] : offsets[n + 1]] // 2 for n in sampled_nodes(int(nodes)))
    return sum(int(links.unique().sum()) for links in sets), run


def intern() -> tuple[int, Run]:
    ends = load("ends.u32").view(torch.int64)

    def run() -> tuple[torch.Tensor, torch.Tensor]:
        distinct, ids = torch.unique(ends, return_inverse=True)
        return distinct, ids

    return len(run()[0]), run


def intersect(nodes: str) -> tuple[int, Run]:
    """Lists the shorter set of each pair, and keeps the links whose far end is the other node."""
    ends, (a, b) = load("ends.u32"), load("pairs.u32").view(-1, 2).T.contiguous()
    counted = torch.ones_like(ends, dtype=torch.bool)
    counted[1::2] = ends[0::2] != ends[1::2]
    positions = counted.nonzero().squeeze(1)
    near, order = torch.sort(ends[positions], stable=True)
    links, far = (positions[order] // 2).int(), ends[positions[order] ^ 1]
    bounds = torch.arange(int(nodes) + 1, dtype=torch.int32, device="cuda")
    offsets = torch.searchsorted(near, bounds, out_int32=True)
    degrees = offsets.diff()

    def run() -> tuple[torch.Tensor, torch.Tensor]:
        a_is_shorter = degrees[a] <= degrees[b]
        short, other = torch.where(a_is_shorter, a, b), torch.where(a_is_shorter, b, a)
        sizes = degrees[short]
        starts = sizes.cumsum(0, dtype=torch.int32) - sizes
        rows = torch.repeat_interleave(sizes)
        at = torch.arange(len(rows), dtype=torch.int32, device="cuda")
        at += (offsets[short] - starts).index_select(0, rows)
        wanted = torch.where(a == b, -1, other).index_select(0, rows)
        kept = ((far.index_select(0, at) == wanted) | (wanted < 0)).nonzero().squeeze(1)
        return torch.searchsorted(kept, starts.long()), links[at[kept]]

    return int(run()[1].sum(dtype=torch.int64)), run


def fused(length: str) -> tuple[int, Run]:
    x, y, z = ((torch.arange(int(length), device="cuda") % period).double() for period in (7, 5, 3))
    total = torch.compile(lambda x, y, z: ((x * y + z) * (x - z)).sum())
    return int(total(x, y, z)), lambda: total(x, y, z)


def nearest() -> tuple[int, Run]:
    query, picked = load("query.f32").view(torch.float32), load("picked.u32")
    vectors = load("vectors.f32").view(torch.float32).view(-1, len(query))

    def run() -> torch.Tensor:
        return picked[(vectors.index_select(0, picked) @ query).topk(10).indices].cpu()

    return int(run().sum()), run


if __name__ == "__main__":
    serve(index, intern, intersect, fused, nearest, wait=torch.cuda.synchronize)
