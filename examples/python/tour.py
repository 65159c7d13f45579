"""Loads a graph, ranks groups, shares embeddings with PyTorch, and launches a kernel.

Run it in a folder that has genes.scm.gz, members.parquet and vec.cl.
"""

import atomlane as al
import numpy as np
import polars as pl
import torch

table = al.Table()  # or al.Table("cuda://")
table.load("genes.scm.gz")  # Atomese or a snapshot
table.add_rows(pl.read_parquet("members.parquet"), "(Member (Gene $gene) (Concept $term))")

gene, term = al.variables("gene term")
members = table.query(al.Member(gene, term))  # Atomese text works too
print(pl.DataFrame(members.group_by(term).count().top(10)))
vectors = torch.from_dlpack(table.gather("embedding", members[gene]))  # no copy

x = np.ones(4, dtype=np.float32)
scale = al.load("vec.cl").scale
scale(len(x), x, 2.5)  # x is a NumPy array, a tensor or a Buffer
