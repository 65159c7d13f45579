"""Runs compute kernels and keeps a hypergraph (OpenCog atoms) in device memory.

`__init__.pyi` documents each call, with an example.
"""

import functools
from collections.abc import Callable

from atomlane._native import (
    Atom,
    Buffer,
    Device,
    Error,
    Expr,
    Groups,
    Kernel,
    Plan,
    Program,
    Rows,
    Stream,
    Table,
    devices,
    load,
    variables,
)
from atomlane._native import __version__ as __version__

__all__ = [
    "Atom",
    "Buffer",
    "Device",
    "Error",
    "Expr",
    "Groups",
    "Kernel",
    "Plan",
    "Program",
    "Rows",
    "Stream",
    "Table",
    "devices",
    "load",
    "variables",
]


def __getattr__(name: str) -> Callable[..., Atom]:
    if not name[:1].isupper():
        raise AttributeError(f"module 'atomlane' has no attribute {name!r}")
    return functools.partial(Atom, name)
