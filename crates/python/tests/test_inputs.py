"""Numbers that are only read, from whatever holds them."""

from collections.abc import Callable
from typing import Any

import atomlane as al
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

ROWS = [[10, 11, 12, 13], [20, 21, 22, 23]]
MATRICES: list[Any] = [
    ROWS,
    pd.DataFrame(ROWS),
    pd.DataFrame(ROWS, dtype="Float64"),
    pl.DataFrame(ROWS, orient="row"),
    np.asfortranarray(ROWS, "float32"),
    np.array(ROWS, ">f8"),
    np.array(ROWS, "float16"),
    torch.tensor(ROWS).T.contiguous().T,
]


@pytest.mark.parametrize("url", ["cpu://", "opencl://"])
def test_each_kind_of_matrix_gives_its_values(url: str) -> None:
    atoms, x = [al.Concept("a"), al.Concept("b")], al.variables("x")[0]
    table = al.Table(url)
    table.add(*[al.Member(atom, al.Concept("all")) for atom in atoms])
    members = table.query(al.Member(x, al.Concept("all")))
    for key, matrix in enumerate(MATRICES):
        assert table.device.upload(matrix).tolist() == ROWS
        table.scatter(str(key), atoms, matrix)
        assert table.gather(str(key), atoms).tolist() == ROWS
        assert members.nearest(x, str(key), matrix, 1, "euclidean")[1].tolist() == [[0], [0]]


def test_series_and_masks_give_their_values() -> None:
    numbers, mask = al.Device().upload([5, 6, 7]), [True, False, True]
    kinds: list[Callable[[Any], Any]] = [np.array, pd.Series, pl.Series, pa.array, torch.tensor]
    for kind in kinds:
        assert numbers.compact(kind(mask)).tolist() == [5, 7]
        assert numbers.gather(kind([2, 0])).tolist() == [7, 5]


def test_an_upload_is_a_copy_in_the_type_that_is_asked_for() -> None:
    device, array = al.Device(), np.array([1.5, 2.5])
    own = device.upload(array)
    copies = [device.upload(array), device.upload(array, "float32"), device.upload(own)]
    array[:] = 0
    own.write([0, 0])
    assert [copy.tolist() for copy in copies] == [[1.5, 2.5]] * 3
    assert copies[1].dtype == "float32"
    refusals: list[tuple[Any, str | None, type[Exception], str]] = [
        (np.array([1.5]), "int32", al.Error, "does not fit"),
        ([[1, 2], [3]], None, ValueError, "row 1 is not as long"),
        (pd.Series(["a"]), None, TypeError, "real number"),
        (np.ones(2, "complex64"), None, TypeError, "real number"),
    ]
    for data, dtype, error, words in refusals:
        with pytest.raises(error, match=words):
            device.upload(data, dtype)
