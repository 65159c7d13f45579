"""The examples of the stubs, the manual and the examples folder."""

import ast
import doctest
import gzip
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import atomlane as al
import polars as pl
import pytest

ROOT = Path(__file__).parents[3]
STUB = ast.parse(Path(al.__file__).with_suffix(".pyi").read_text())


def documented() -> dict[str, str]:
    found = {}
    for outer in STUB.body:
        if isinstance(outer, ast.ClassDef | ast.FunctionDef):
            for node in [outer, *outer.body]:
                if isinstance(node, ast.ClassDef | ast.FunctionDef):
                    name = outer.name if node is outer else f"{outer.name}.{node.name}"
                    found[name] = ast.get_docstring(node) or ""
    return found


def run_doctest(name: str, text: str) -> None:
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    assert test.examples and doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("name", [name for name, text in documented().items() if ">>>" in text])
def test_an_example_of_the_stub(name: str) -> None:
    run_doctest(name, f"{ast.get_docstring(STUB)}\n\n{documented()[name]}")


def test_each_call_has_an_example() -> None:
    calls = {name: text for name, text in documented().items() if re.search(r"(^|\.)[a-z]", name)}
    assert len(calls) > 80
    assert [name for name, text in calls.items() if ">>>" not in text] == []


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tables.md"])
def test_a_page_of_the_manual(page: str) -> None:
    """A `csv` block is a file, and the `console` and `pycon` blocks must print what they show."""
    blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    for language, name, text in blocks:
        if name:
            Path(name).write_text(text)
        elif language == "console":
            for command, wanted in re.findall(
                r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M
            ):
                assert subprocess.check_output(command, shell=True, text=True) == wanted
    run_doctest(page, "\n".join(text for language, _, text in blocks if language == "pycon"))


def test_the_tour(capsys: pytest.CaptureFixture[str]) -> None:
    atomese = '(Gene "TP53" (alist (cons (Predicate "embedding") (Float32Value 1 2))))'
    Path("genes.scm.gz").write_bytes(gzip.compress(atomese.encode()))
    pl.DataFrame({"gene": ["TP53"] * 2, "term": ["repair", "death"]}).write_parquet(
        "members.parquet"
    )
    Path("vec.cl").write_text(
        "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }"
    )
    made = runpy.run_path(str(ROOT / "examples/python/tour.py"))
    assert (made["vectors"].tolist(), made["x"].tolist()) == ([[1, 2], [1, 2]], [2.5] * 4)
    assert re.search(r"repair\W+1\b", capsys.readouterr().out)


def test_dask_workers_each_answer_a_part() -> None:
    genes = range(1200)
    table, terms = al.Table(), [gene % 7 if gene < 1199 else 0 for gene in genes]
    table.add_rows(pl.DataFrame([list(genes), terms]), "(Member (Gene $1) (Concept $2))")
    table.save("genes.atoms")
    script = ROOT / "examples/python/with_dask.py"
    printed = subprocess.check_output(
        [sys.executable, script, "genes.atoms", "cpu://", "opencl://"], text=True
    )
    first = sorted(str(gene) for gene in genes if terms[gene] == 0)[:10]
    assert printed.splitlines() == [f"{gene} {terms.count(0)}" for gene in first]


def test_it_has_every_backend_and_needs_no_driver() -> None:
    code = """if True:
        import atomlane as al
        print(*[url[:6] for url in al.devices()])
        for scheme in ["cuda", "opencl", "wgpu"]:
            try:
                al.Device(f"{scheme}://")
            except al.Error as error:
                print(error)"""
    bare = {"OCL_ICD_VENDORS": os.getcwd(), "VK_ICD_FILENAMES": "none", "CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | bare, text=True
    )
    devices, *errors = printed.splitlines()
    assert devices == "cpu://" and len(errors) == 3
    assert all("backend is unavailable" in error and "build" not in error for error in errors)
