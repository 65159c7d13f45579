"""atomlane's own side of the benchmarks that start from Python."""

import time
from functools import cache
from itertools import chain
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


class Parcels:
    """The sweep's kinds of work. `compare/sweep/works.rs` has the same in Rust."""

    def __init__(self, url: str, links: int, steps: int) -> None:
        self.device, self.links, self.steps = al.Device(url), links, range(steps)
        self.ramp, self.numbers = self.device.load("ramp.cl").ramp, self.device.zeros(links)
        self.routes = Path("routes.scm").read_text()
        self.rules = Path("above.scm").read_text().splitlines()[:2]
        self.shared = self.table("Fresh")

    def table(self, start: str) -> al.Table:
        if start == "Shared":
            return self.shared
        table = al.Table(self.device)
        if start == "Fresh":
            table.load("parcels.scm")
        return table

    def load(self, table: al.Table, _: str, file: str = "parcels.scm") -> int:
        table.load(file)
        return len(table.incoming(al.Concept("depot 0")))

    def open(self, table: al.Table, run: str) -> int:
        return self.load(table, run, "saved.atoms")

    def save(self, table: al.Table, _: str) -> int:
        table.save("saved.atoms")
        return len(table)

    def query(self, table: al.Table, _: str) -> int:
        return sum(map(len, filter(None, chain.from_iterable(table.query(self.routes).tolist()))))

    def top(self, table: al.Table, _: str) -> int:
        return int(table.query(self.routes).group_by("z").count().top(10).tolist()[9][1])

    def rule(self, table: al.Table, _: str) -> int:
        return table.derive(*self.rules)

    def incoming(self, table: al.Table, _: str) -> int:
        return sum(len(table.incoming(al.Item(f"parcel {step}"))) for step in self.steps)

    def values(self, table: al.Table, _: str) -> int:
        total = 0
        for step in self.steps:
            parcel = al.Item(f"parcel {step}")
            table.set_value(parcel, "kg", step)
            total += int(table.value(parcel, "kg")[0])
        return total

    def add(self, table: al.Table, run: str) -> int:
        van = al.Concept(f"van {run}")
        for step in self.steps:
            table.add(al.List(al.Item(f"letter {run} {step}"), van))
        return len(table.incoming(van))

    def kernel(self, _table: al.Table, _: str) -> int:
        self.ramp(self.links, self.numbers)
        return int(self.numbers.tolist()[-1])


swept: list[Parcels] = []


def parcels(url: str, links: str, steps: str) -> tuple[str, Run]:
    swept.append(Parcels(url, int(links), int(steps)))
    return "ready", wait


def sweep(work: str, start: str, run: str) -> tuple[str, Run]:
    table = swept[-1].table(start)
    started = time.perf_counter()
    answer = getattr(swept[-1], work)(table, run)
    return f"{answer} {time.perf_counter() - started}", wait


def wait() -> None:
    for device in used:
        device.finish()


if __name__ == "__main__":
    serve(launch, named, parcels, sweep, wait=wait)
