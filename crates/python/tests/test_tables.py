"""Rows in and out, snapshots, notebooks and Ctrl-C."""

import contextlib
import gzip
import itertools
import pickle
import signal
import subprocess
import threading
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import atomlane as al
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet
from safetensors.numpy import load_file

MEMBER = "(Member (Gene $gene) (Concept $term))"
PAIRS = [("007", "é"), ("7", "é"), ("7", "a,b")]
COLUMNS = {"other": [1.5] * 3, "term": [b for _, b in PAIRS], "gene": [a for a, _ in PAIRS]}
GENE, TERM, OTHER = al.variables("gene term other")


def members_of(source: object) -> al.Rows:
    table = al.Table()
    assert table.add_rows(source, MEMBER) == len(PAIRS)  # type: ignore[arg-type]
    return table.query(al.Member(GENE, TERM))


def one_large_set(genes: int) -> al.Table:
    table = al.Table()
    table.add_rows(pa.table({"gene": range(genes), "term": ["all"] * genes}), MEMBER)
    return table


def test_rows_come_from_each_library_and_file() -> None:
    arrow = pa.table(COLUMNS)
    for codec in ["snappy", "gzip", "zstd", "lz4", "brotli", "none"]:
        parquet.write_table(arrow, f"{codec}.parquet", compression=codec, row_group_size=2)
    feather.write_feather(arrow, "lz4.arrow")
    write_stream(arrow, "stream.arrows")
    Path("zipped").write_bytes(gzip.compress(Path("none.parquet").read_bytes()))
    frames = [
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype("category"),
        duckdb.from_arrow(arrow),
    ]
    for source in [arrow, *frames, members_of(arrow), *Path().iterdir()]:
        assert sorted(members_of(source)) == sorted(PAIRS), source


def test_rows_among_some_atoms_are_grouped() -> None:
    rows = members_of(pa.table(COLUMNS)).among(TERM, [al.Concept("a,b")])
    assert rows.group_by(GENE).count().tolist() == [("7", 1)]
    with pytest.raises(al.Error, match="of a rule or of `limit`"):
        rows.limit(1).group_by(GENE)


def test_rows_go_to_each_library() -> None:
    rows = members_of(pa.table(COLUMNS))
    assert sorted(pl.DataFrame(rows).rows()) == sorted(PAIRS)
    assert sorted(pd.DataFrame.from_arrow(rows).itertuples(index=False)) == sorted(PAIRS)
    assert sorted(duckdb.execute("SELECT gene, term FROM rows").fetchall()) == sorted(PAIRS)
    assert pa.table(rows.limit(0)).column_names == ["gene", "term"]


def test_rows_come_back_through_a_reader_that_releases_the_gil() -> None:
    rows = members_of(pa.table(COLUMNS))
    connection = duckdb.connect(config={"threads": 1})
    assert sorted(members_of(connection.sql("FROM rows"))) == sorted(PAIRS)
    sizes = (len(batch) for batch in pa.RecordBatchReader.from_stream(rows))
    assert al.Device().upload(sizes).tolist() == [len(PAIRS)]


def test_decimals_of_each_width_are_numbers() -> None:
    for kind in [pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256]:
        table, rows = al.Table(), pa.table({"d": pa.array([Decimal("-1.25")], kind(6, 2))})
        table.add_rows(rows, '(Gene "g" (alist (cons (Predicate "d") (FloatValue $d))))')
        assert table.value(al.Gene("g"), "d") == [-1.25]


def test_parquet_is_checked_and_its_other_columns_are_passed_over() -> None:
    pl.DataFrame(COLUMNS).with_columns(wide=pl.lit(1, pl.Int128)).write_parquet("wide.parquet")
    assert sorted(members_of("wide.parquet")) == sorted(PAIRS)
    file = Path("checked.parquet")
    parquet.write_table(pa.table(COLUMNS), file, compression="none", write_page_checksum=True)
    file.write_bytes(file.read_bytes().replace(b"007", b"008"))
    with pytest.raises(al.Error, match="CRC"):
        members_of(file)


def test_names_of_two_types_links_and_unbound_variables() -> None:
    table, a = al.Table(), al.Concept("a")
    table.add(al.List(a), al.List(al.Gene("a")), al.List(al.Set()), al.Member(a, a))
    arrow = pa.table(table.query(al.Or(al.List(GENE), al.Member(TERM, TERM))))
    arrow.validate(full=True)
    assert sorted(map(str, arrow["gene"].to_pylist())) == ["(SetLink)", "None", "a", "a"]
    assert sorted(arrow.to_pandas()["gene"].cat.categories) == ["(SetLink)", "a"]


def test_an_answer_too_large_for_memory_comes_in_batches() -> None:
    pairs = one_large_set(100_000).query(al.Member(GENE, TERM), al.Member(OTHER, TERM))
    batches = list(itertools.islice(pa.RecordBatchReader.from_stream(pairs), 2))
    assert len(pairs) == 10**10 and all(0 < batch.nbytes < 1 << 25 for batch in batches)
    batches[1].validate(full=True)


@pytest.mark.parametrize("genes", [1_500, 40_000])
def test_batches_that_share_names_have_those_of_their_own_ids(genes: int) -> None:
    table = one_large_set(genes)
    table.add(al.Member(al.Concept("7"), al.Concept("all")), al.List(al.Gene("7")))
    pairs = al.And(al.Member(GENE, TERM), al.Member(OTHER, TERM))
    rows = table.query(al.Or(al.List(GENE), pairs)).limit(1_500_000)
    kept = pa.table(rows)
    kept.validate(full=True)
    assert kept["gene"].num_chunks > 2
    for column in rows.columns:
        ids, places = np.unique(np.from_dlpack(rows[column]), return_inverse=True)
        names = pa.array(table.names(table.device.upload(ids))).take(places)
        assert kept[column].cast(pa.string()).combine_chunks() == names
        # Here the batches are dropped, and later ones have their memory.
        batches = pa.RecordBatchReader.from_stream(rows)
        assert pa.concat_arrays([batch[column].cast(pa.string()) for batch in batches]) == names


def test_a_table_takes_its_own_rows() -> None:
    table = one_large_set(3)
    table.add_rows(table.query(al.Member(GENE, TERM)), "(Subset (Gene $gene) (Concept $term))")
    assert table.count_types()["SubsetLink"] == 3


def test_columns_of_numbers_and_lists_are_values() -> None:
    table = al.Table()
    vectors = pa.array([[0, 0], [1, 2], [3, 4]], pa.list_(pa.float32(), 2))
    rows = pa.table(
        {"id": [6, 7, 8], "v": vectors, "w": [[9], [5], [6]], "d": [Decimal("0.1")] * 3}
    )
    values = '(cons (Predicate "v") (Float32Value $v $w)) (cons (Predicate "d") (FloatValue $d))'
    table.add_rows(rows.slice(1), f"(Gene $id (alist {values}))")
    gathered = table.gather("v", [al.Gene("8"), al.Gene("7")])
    assert (gathered.dtype, gathered.tolist()) == ("float32", [[3, 4, 6], [1, 2, 5]])
    assert table.value(al.Gene("7"), "d") == [0.1]


def test_an_arrow_file_cannot_claim_more_than_it_holds() -> None:
    feather.write_feather(pa.table(COLUMNS), "rows.arrow", compression="uncompressed")
    whole = Path("rows.arrow").read_bytes()
    start = len(whole) - 10 - int.from_bytes(whole[-10:-6], "little")
    # A block is its offset, the length of its header, and that of its body.
    batch = whole.index(b"\xff" * 4, 16)
    body = whole.index(batch.to_bytes(8, "little"), start) + 16
    Path("huge.arrow").write_bytes(
        whole[:body] + (1 << 33).to_bytes(8, "little") + whole[body + 8 :]
    )
    with pytest.raises(al.Error, match="huge.arrow: .*damaged"):
        al.Table().add_rows("huge.arrow", MEMBER)


def test_a_fault_adds_nothing() -> None:
    table, many = al.Table(), 100_000
    late = pa.table({"gene": range(many), "term": ["a"] * (many - 1) + [None]})
    parquet.write_table(late, "late.parquet")
    Path("cut.parquet").write_bytes(Path("late.parquet").read_bytes()[:-9])
    for source, words in [
        (late, f"row {many}: the cell in column `term` is empty"),
        ("late.parquet", f"late.parquet: row {many}: the cell in column `term` is empty"),
        ("cut.parquet", "cut.parquet: "),
        (pa.table({"gene": ["a"]}), "there is no column `term`, only `gene`"),
        (pa.table({"gene": [7.0], "term": ["a"]}), "row 1: the cell in column `gene` is Float64"),
    ]:
        with pytest.raises(al.Error, match=words):
            table.add_rows(source, MEMBER)
    with pytest.raises(FileNotFoundError, match="missing.csv"):
        table.add_rows("missing.csv", MEMBER)
    with pytest.raises(al.Error, match="<text>:1:1"):
        table.run('(cog-execute! (Plus (Concept "a") (Number 1))) (Concept "never")')
    table.add()
    assert al.Concept("never") not in table and "GeneNode" not in table.count_types()


def test_the_command_reads_and_writes_parquet_and_arrow() -> None:
    parquet.write_table(pa.table(COLUMNS), "in.parquet")
    Path("q.scm").write_text(f"(cog-execute! {al.Meet(al.Member(GENE, TERM))})")
    subprocess.check_call(["atomlane", "import", "in.parquet", "--as", MEMBER, "--out", "t.atoms"])
    run = ["atomlane", "run", "t.atoms", "q.scm"]
    subprocess.check_call([*run, "--out", "rows.parquet"])
    assert sorted(pl.read_parquet("rows.parquet").rows()) == sorted(PAIRS)
    piped = subprocess.check_output([*run, "--format", "arrow", "--group-by", "$term"])
    assert pa.ipc.open_file(piped).read_all().to_pydict() == {"term": ["é", "a,b"], "count": [2, 1]}


@pytest.mark.parametrize("out", ["rows.parquet", "rows.arrow"])
def test_a_full_disk_keeps_the_old_rows(out: str) -> None:
    one_large_set(2000).save("t.atoms")
    Path("q.scm").write_text(f"(cog-execute! {al.Meet(al.Member(GENE, TERM))})")
    Path(out).write_text("old")
    command = f"trap '' XFSZ; exec prlimit --fsize=1000: atomlane run t.atoms q.scm --out {out}"
    ran = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
    assert ran.returncode == 1 and f"{out}: File too large" in ran.stderr
    assert Path(out).read_text() == "old"


def test_a_variable_called_count_keeps_its_dollar_beside_the_counts() -> None:
    Path("q.scm").write_text('(List (Item "a")) (cog-execute! (Meet (List (Variable "$count"))))')
    command = ["atomlane", "run", "q.scm", "--group-by", "$count", "--out", "rows.parquet"]
    subprocess.run(command, check=True)
    assert pl.read_parquet("rows.parquet").to_dicts() == [{"$count": "a", "count": 1}]


def write_stream(rows: pa.Table, path: str) -> None:
    with pa.ipc.new_stream(path, rows.schema) as stream:
        stream.write(rows)


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather, write_stream])
def test_each_damaged_byte_is_read_or_refused(write: Callable[[pa.Table, str], None]) -> None:
    write(pa.table(COLUMNS), "whole")
    whole, table, refused = Path("whole").read_bytes(), al.Table(), 0
    for at, byte in itertools.product(range(len(whole)), [b"\x7f", b"\xff"]):
        Path("damaged").write_bytes(whole[:at] + byte + whole[at + 1 :])
        before = len(table)
        try:
            table.add_rows("damaged", MEMBER)
        except al.Error as error:
            assert str(error).startswith("damaged: ") and len(table) == before
            refused += 1
    assert refused > len(whole) // 4


def test_a_snapshot_is_a_safetensors_file_and_a_pickle() -> None:
    table, values = one_large_set(2), [[1.5], ["a"], [True], al.Gene("k"), [[1.0], ["b"]]]
    for key, value in enumerate(values):
        table.set_value(al.Gene("1"), str(key), value)
    table.save("t.atoms")
    assert load_file("t.atoms")["atoms.children"].tolist() == [0, 1, 2, 1]
    copy, link = pickle.loads(pickle.dumps((table, al.List(al.Gene("1"), 2))))
    assert [copy.value(link.children[0], str(key)) for key in range(len(values))] == values
    assert copy.to("opencl://").to("wgpu://").to_bytes() == Path("t.atoms").read_bytes()


def test_rules_stay_in_force_with_fixpoint() -> None:
    table = one_large_set(1)
    table.run(f"(cog-execute! {al.Query(al.Member(GENE, TERM), al.List(GENE))})", fixpoint=True)
    table.add(al.Member(al.Gene("new"), al.Concept("all")))
    assert sorted(table.query(al.List(GENE))) == [("0",), ("new",)]


def test_a_notebook_gets_names_as_text_and_a_small_answer_as_a_graph() -> None:
    table, name = al.Table(), "<b>&amp;'\""
    table.add(al.Member(al.Gene(name), al.Concept("a")))
    rows = table.query(al.Member(GENE, TERM))

    def page(shown: object) -> ElementTree.Element:
        return ElementTree.fromstring(shown._repr_html_())  # type: ignore[attr-defined]

    assert [cell.text for cell in page(rows).iter("td")] == [name, "a"]
    assert {label.text for label in page(rows).iterfind(".//{*}text")} == {name, "a", "term"}
    assert [cell.text for cell in page(rows.group_by(TERM).count()).iter("td")] == ["a", "1"]
    assert "MemberLink" in page(table).itertext()
    assert "Join" in "".join(page(rows.explain()).itertext())
    large = page(one_large_set(51).query(al.Member(GENE, TERM)))
    assert large.find(".//{*}svg") is None and len(large.findall(".//tr")) == 12


TRIPLE = al.variables("a b c")
MEMBERS = [al.Member(member, TERM) for member in TRIPLE]
# Each tries every triple of the set's members: the rule keeps none, the query all.
ENDLESS: list[Callable[[al.Table], object]] = [
    lambda table: table.derive(
        al.Query(al.And(*MEMBERS, al.Not(al.Not(al.Edge(*TRIPLE)))), al.List(TRIPLE[0]))
    ),
    lambda table: sum(map(len, pa.RecordBatchReader.from_stream(table.query(*MEMBERS)))),
]


@pytest.mark.parametrize("endless", ENDLESS)
def test_a_long_call_lets_threads_run_and_answers_ctrl_c(
    endless: Callable[[al.Table], object],
) -> None:
    table, has_begun = one_large_set(20_000), threading.Event()
    table.add(al.Edge(al.Gene("1"), al.Gene("2"), al.Concept("all")))
    before = len(table)

    def interrupt() -> None:
        has_begun.wait()
        threading.Event().wait(0.2)
        signal.raise_signal(signal.SIGINT)

    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=interrupt)
    thread.start()
    # A stream's consumer raises its own error first, and the interrupt follows.
    with pytest.raises(KeyboardInterrupt), contextlib.suppress(pa.ArrowException):
        has_begun.set()
        endless(table)
    thread.join()
    signal.signal(signal.SIGINT, old)
    assert len(table) == before


def test_an_aggregate_of_a_key_that_no_atom_has_is_a_warning() -> None:
    groups = members_of(pa.table(COLUMNS)).group_by(TERM)
    with pytest.warns(UserWarning, match="no atom has a value under .*kgg"):
        assert groups.sum(GENE, "kgg")["sum"].tolist() == [0, 0]
