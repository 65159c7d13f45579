"""atomlane's own side of the benchmarks that start from Python."""

from functools import cache
from pathlib import Path

import atomlane as al
import pyarrow as pa
from serve import Run, serve

used: list[al.Device] = []


def launch(url: str, items: str) -> tuple[float, Run]:
    device, n = al.Device(url), int(items)
    used.append(device)
    add = device.load("add.cl").add
    out, x, y = (device.upload([value] * n, "float32") for value in (0, 1.25, 2.5))

    def run() -> None:
        add(n, out, x, y, n, group=n)

    run()
    return out[0], run


@cache
def genes(url: str, folder: str) -> al.Table:
    table = al.Table(url)
    table.load(Path(folder) / "genes.scm")
    return table


def named(url: str, folder: str) -> tuple[int, Run]:
    table, text = genes(url, folder), Path("query.scm").read_text()

    def run() -> int:
        return sum(map(len, pa.RecordBatchReader.from_stream(table.query(text))))

    return run(), run


def wait() -> None:
    for device in used:
        device.finish()


if __name__ == "__main__":
    serve(launch, named, wait=wait)
