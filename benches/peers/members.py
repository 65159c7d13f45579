"""The gene graph's memberships, for the peers that take them as a sparse matrix."""

from pathlib import Path

import numpy as np

# The most similar terms that each term keeps.
BEST = 10


def member_pairs(folder: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of a gene and a term, each numbered from 0."""
    names = np.unique(np.loadtxt(Path(folder) / "member.tsv", dtype=str, delimiter="\t"), axis=0)
    genes, terms = (
        np.unique(column, return_inverse=True)[1].astype(np.int32) for column in names.T
    )
    return genes, terms
