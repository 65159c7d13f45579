"""Peers written with SciPy."""

import numpy as np
from members import BEST, member_pairs
from scipy.sparse import coo_matrix, csr_matrix
from serve import Run, sampled_nodes, serve


def index(nodes: str) -> tuple[int, Run]:
    ends = np.fromfile("ends.u32", dtype=np.int32)
    links = np.arange(len(ends), dtype=np.int32) // 2
    shape = (int(nodes), len(ends) // 2)
    incidence = coo_matrix((np.ones(len(ends), dtype=np.int8), (ends, links)), shape=shape)

    def run() -> csr_matrix:
        return incidence.tocsr()

    rows = run()
    sets = (rows.indices[rows.indptr[n] : rows.indptr[n + 1]] for n in sampled_nodes(int(nodes)))
    return sum(int(found.sum(dtype=np.int64)) for found in sets), run


def cosine(folder: str) -> tuple[str, Run]:
    genes, terms = member_pairs(folder)
    by_term = csr_matrix((np.ones(len(genes)), (terms, genes)))
    by_gene = by_term.T.tocsr()

    def run() -> list[tuple[np.ndarray, np.ndarray]]:
        scale = 1 / np.sqrt(np.diff(by_term.indptr))
        shared = by_term @ by_gene
        own = np.repeat(np.arange(len(scale)), np.diff(shared.indptr))
        scores = shared.data * scale[own] * scale[shared.indices]
        scores[own == shared.indices] = 0
        best = []
        # Partitioning each row is several times as fast as one sort of them all.
        for first, end in zip(shared.indptr[:-1].tolist(), shared.indptr[1:].tolist(), strict=True):
            row = -scores[first:end]
            picked = np.argpartition(row, BEST)[:BEST] if len(row) > BEST else np.arange(len(row))
            picked = picked[np.argsort(row[picked])] + first
            best.append((shared.indices[picked], scores[picked]))
        return best

    kept = np.concatenate([scores for _, scores in run()])
    return f"{np.count_nonzero(kept)} {kept.sum():.3f}", run


if __name__ == "__main__":
    serve(index, cosine)
