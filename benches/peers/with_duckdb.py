"""Peers written with DuckDB, on all cores, over sorted tables of distinct integer pairs."""

from functools import cache
from pathlib import Path
from timeit import repeat, timeit

import duckdb
import numpy as np
from serve import Run, serve

# relation: (the kinds of its two ends, the links that one row makes)
RELATIONS = {
    "cited": (("gene", "concept"), 2),
    "member": (("gene", "concept"), 1),
    "parent": (("concept", "concept"), 1),
}
KINDS = ["gene", "concept"]

COCITED = (
    "cited mine JOIN cited theirs ON mine.b = theirs.b AND mine.a = {tp53} AND theirs.a <> {tp53}"
)
TWO_HOPS = "member m JOIN parent p ON m.b = p.a"
QUERIES = {
    "papers": "SELECT b FROM cited WHERE a = {tp53}",
    "cocited": f"SELECT mine.b, theirs.a FROM {COCITED}",
    "twohop": f"SELECT m.a, m.b, p.b FROM {TWO_HOPS}",
    "triangle": f"SELECT m.a, m.b, p.b FROM {TWO_HOPS} JOIN member n ON n.a = m.a AND n.b = p.b",
    "absent": f"SELECT m.a, m.b, p.b FROM {TWO_HOPS} ANTI JOIN member n ON n.a = m.a AND n.b = p.b",
    "diamond": "SELECT l.a, l.b, r.b, lt.b FROM parent l JOIN parent r ON l.a = r.a AND l.b <> r.b"
    " JOIN parent lt ON lt.a = l.b JOIN parent rt ON rt.a = r.b AND rt.b = lt.b",
    "square": f"SELECT mine.b, theirs.a, m.b FROM {COCITED} JOIN member m ON m.a = theirs.a"
    " JOIN member n ON n.b = m.b AND n.a = {tp53}",
    # Left to itself, DuckDB sometimes picks an order for this one that is several times slower.
    "pentagon": f"WITH papers AS MATERIALIZED (SELECT mine.b, theirs.a FROM {COCITED}),"
    " children AS MATERIALIZED (FROM parent p SEMI JOIN member n ON n.b = p.b AND n.a = {tp53}),"
    " terms AS MATERIALIZED (SELECT m.a, m.b, p.b AS c FROM member m JOIN children p ON m.b = p.a)"
    " SELECT papers.b, terms.* FROM papers JOIN terms ON terms.a = papers.a",
    "siblings": "SELECT m.a, n.a, m.b FROM member m JOIN member n ON m.b = n.b",
}

# The kind of each of a query's columns: gene or concept.
ENDS = {
    "papers": "c",
    "cocited": "cg",
    "twohop": "gcc",
    "triangle": "gcc",
    "absent": "gcc",
    "diamond": "cccc",
    "square": "cgc",
    "pentagon": "cgcc",
    "siblings": "ggc",
}

ANALYSES = {
    "degree": "SELECT a, count(*) AS n FROM cited GROUP BY a",
    "partners": f"SELECT theirs.a, count(*) AS n FROM {COCITED} GROUP BY 1",
    "overlap": "SELECT m.b, o.b AS c, count(*) AS n FROM member m JOIN member o"
    " ON m.a = o.a AND m.b <> o.b GROUP BY 1, 2",
    "beneath": "WITH RECURSIVE below AS (FROM parent UNION"
    " SELECT below.a, p.b FROM below JOIN parent p ON p.a = below.b)"
    " SELECT below.b, count(DISTINCT m.a) AS n FROM member m JOIN below ON m.b = below.a"
    " GROUP BY 1",
    "literature": "SELECT m.b, count(DISTINCT c.b) AS n FROM member m JOIN cited c ON m.a = c.a"
    " GROUP BY 1",
}

JOINS = {
    # Counting needs only each node's degrees.
    "paths": "SELECT sum(x.n * y.n) FROM (SELECT b, count(*) AS n FROM edge GROUP BY b) x"
    " JOIN (SELECT a, count(*) AS n FROM edge GROUP BY a) y ON x.b = y.a",
    "triangles": "SELECT count(*) FROM edge x JOIN edge y ON x.b = y.a"
    " JOIN edge z ON z.a = x.a AND z.b = y.b",
}


def load_into(database: duckdb.DuckDBPyConnection, folder: Path) -> None:
    for name in RELATIONS:
        database.execute(
            f"CREATE TABLE {name}_text AS FROM read_csv(?, delim = '\t', header = false,"
            " quote = '', auto_detect = false, columns = {'a': 'VARCHAR', 'b': 'VARCHAR'})",
            [str(folder / f"{name}.tsv")],
        )
    for kind in KINDS:
        names = " UNION ALL ".join(
            f"SELECT {column} AS name FROM {name}_text"
            for name, (ends, _) in RELATIONS.items()
            for column, end in zip("ab", ends, strict=True)
            if end == kind
        )
        database.execute(
            f"CREATE TABLE {kind} AS SELECT (row_number() OVER ())::INTEGER AS id, name"
            f" FROM (SELECT DISTINCT name FROM ({names}))"
        )
    for name, ((first, second), _) in RELATIONS.items():
        database.execute(
            f"CREATE TABLE {name} AS SELECT DISTINCT x.id AS a, y.id AS b FROM {name}_text"
            f" JOIN {first} x ON x.name = a JOIN {second} y ON y.name = b ORDER BY 1, 2"
        )


def count_atoms(database: duckdb.DuckDBPyConnection) -> int:
    def rows(table: str) -> int:
        return int(database.sql(f"SELECT count(*) FROM {table}").fetchall()[0][0])

    predicates = 1
    links = sum(rows(name) * each for name, (_, each) in RELATIONS.items())
    return predicates + sum(map(rows, KINDS)) + links


def loaded(folder: str) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    load_into(database, Path(folder))
    # Rows may come in any order, as atomlane's do, which lets DuckDB list them on all cores.
    database.execute("SET preserve_insertion_order = false")
    return database


kept = cache(loaded)


def load(folder: str) -> tuple[int, Run]:
    return count_atoms(kept(folder)), lambda: loaded(folder)


def with_ids(database: duckdb.DuckDBPyConnection, sql: str) -> str:
    return sql.format(tp53=database.sql("SELECT id FROM gene WHERE name = 'TP53'").fetchall()[0][0])


def analysis(folder: str, name: str) -> tuple[str, Run]:
    database = kept(folder)
    sql = with_ids(database, ANALYSES[name])
    groups, total, largest = database.sql(
        f"SELECT count(*), sum(n), max(n) FROM ({sql})"
    ).fetchall()[0]
    return f"{groups} {total} {largest}", lambda: database.sql(sql).to_arrow_table()


def query(folder: str, name: str, manner: str) -> tuple[int, Run]:
    database = kept(folder)
    sql = with_ids(database, QUERIES[name])

    def counted() -> int:
        return int(database.execute(f"SELECT count(*) FROM ({sql})").fetchall()[0][0])

    def listed() -> int:
        return int(database.sql(sql).to_arrow_table().num_rows)

    return counted(), listed if manner == "listed" else counted


@cache
def with_enums(folder: str) -> duckdb.DuckDBPyConnection:
    """The same tables, with names as ENUMs. Those reach Arrow as dictionaries."""
    database = kept(folder).cursor()
    database.execute("CREATE SCHEMA enums; SET search_path = 'enums,main'")
    kinds = {"gene": "SELECT a FROM cited_text UNION SELECT a FROM member_text"}
    kinds["paper"] = "SELECT DISTINCT b FROM cited_text"
    kinds["term"] = "SELECT b FROM member_text UNION SELECT unnest([a, b]) FROM parent_text"
    for kind, names in kinds.items():
        database.execute(f"CREATE TYPE {kind}s AS ENUM ({names})")
    for name, a, b in [
        ("cited", "gene", "paper"),
        ("member", "gene", "term"),
        ("parent", "term", "term"),
    ]:
        database.execute(
            f"CREATE TABLE enums.{name} AS SELECT DISTINCT a::{a}s AS a, b::{b}s AS b"
            f" FROM {name}_text ORDER BY 1, 2"
        )
    return database


def named(folder: str, name: str) -> tuple[int, Run]:
    """A query's rows with their names, in the faster of two ways: by ENUMs, or by joins."""
    database, ends = kept(folder), list(enumerate(ENDS[name]))
    joined = (
        f"SELECT {', '.join(f'n{at}.name AS c{at}' for at, _ in ends)}"
        f" FROM ({with_ids(database, QUERIES[name])}) q({', '.join(f'c{at}' for at, _ in ends)})"
    )
    for at, end in ends:
        joined += f" JOIN {KINDS['gc'.index(end)]} n{at} ON n{at}.id = q.c{at}"
    ways = [(with_enums(folder), QUERIES[name].format(tp53="'TP53'::genes")), (database, joined)]

    def run(way: tuple[duckdb.DuckDBPyConnection, str]) -> int:
        return sum(map(len, way[0].sql(way[1]).to_arrow_reader()))

    def seconds(way: tuple[duckdb.DuckDBPyConnection, str]) -> float:
        first = timeit(lambda: run(way), number=1)
        return first if first > 1 else min(repeat(lambda: run(way), number=1, repeat=3))

    best = min(ways, key=seconds)
    return run(best), lambda: run(best)


@cache
def edges() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    ends = np.fromfile("ends.u32", dtype=np.int32)
    database.register("ends", {"a": ends[0::2].copy(), "b": ends[1::2].copy()})
    database.execute("SET enable_progress_bar = false")
    database.execute("CREATE TABLE edge AS FROM ends ORDER BY a, b")
    return database


def join(name: str) -> tuple[int, Run]:
    def run() -> int:
        return int(edges().execute(JOINS[name]).fetchall()[0][0])

    return run(), run


if __name__ == "__main__":
    serve(load, query, named, analysis, join)
