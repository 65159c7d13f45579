"""Spreads a large batch of queries over Dask workers, each with a device of its own.

python with_dask.py genes.atoms cuda://:0 cuda://:1
"""

import functools
import os
import sys

import atomlane as al
import pyarrow as pa
from distributed import Client, LocalCluster

GENE, TERM, OTHER = al.variables("gene term other")
BATCH = 500


def use_device(url: str) -> None:
    os.environ["ATOMLANE_DEVICE"] = url


def count_partners(genes: list[int], table: al.Table) -> pa.Table:
    """For each of some genes, the number of genes that share a term with it."""
    pairs = table.query(al.Member(GENE, TERM), al.Member(OTHER, TERM)).among(GENE, genes)
    rows = pa.table(pairs).select(["gene", "other"]).unify_dictionaries()
    counts = rows.group_by("gene").aggregate([("other", "count_distinct")])
    return pa.table({"gene": counts["gene"].cast(pa.string()), "partners": counts[1]})


def partners(table: al.Table, devices: list[str]) -> pa.Table:
    genes = table.query(al.Member(GENE, TERM)).group_by(GENE)[GENE].tolist()
    batches = [genes[first : first + BATCH] for first in range(0, len(genes), BATCH)]
    cluster = LocalCluster(n_workers=len(devices), threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        for worker, url in zip(client.nthreads(), devices, strict=True):
            client.run(functools.partial(use_device, url), workers=[worker])
        # A table is pickled as its snapshot, and is unpickled on the worker's default device.
        # Ids are the same in every copy.
        copies = client.scatter(table, broadcast=True, hash=False)
        return pa.concat_tables(client.gather(client.map(count_partners, batches, table=copies)))


if __name__ == "__main__":
    graph = al.Table("cpu://")
    graph.load(sys.argv[1])
    ranked = partners(graph, sys.argv[2:]).sort_by(
        [("partners", "descending"), ("gene", "ascending")]
    )
    for row in ranked.slice(0, 10).to_pylist():
        print(row["gene"], row["partners"])
