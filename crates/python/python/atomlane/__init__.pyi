"""Runs compute kernels and keeps a hypergraph (OpenCog atoms) in device memory.

Each example below starts afresh from this, in an empty folder:

>>> import atomlane as al, numpy as np
>>> device = al.Device("cpu://")
>>> x = device.upload([3.0, 1.0, 2.0], "float32")
>>> SCALE = "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }"
>>> table = al.Table(device)
>>> oak, pine, fern, tree, herb = map(al.Concept, ["oak", "pine", "fern", "tree", "herb"])
>>> table.add(al.Member(oak, tree), al.Member(pine, tree), al.Member(fern, herb))
>>> table.scatter("kg", [oak, pine, fern], [900, 300, 2])
>>> plant, kind = al.variables("plant kind")
>>> rows = table.query(al.Member(plant, kind))
>>> counts = rows.group_by(kind).count()
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, Self, TypeAlias, TypedDict, Unpack, final

from typing_extensions import disjoint_base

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
__version__: str

class _Tensor(Protocol):
    def __dlpack_device__(self) -> Any: ...

class _Array(Protocol):
    def __array__(self) -> Any: ...

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...

class _BuildOptions(TypedDict, total=False):
    defines: Mapping[str, object]
    includes: Sequence[_Path]
    options: str
    checked: bool

_Path: TypeAlias = str | PathLike[str]
# A name such as "float32", or NumPy's or PyTorch's object for it.
_DType: TypeAlias = object
_Numbers: TypeAlias = _Tensor | _Array | Iterable[float] | Iterable[Sequence[float]]
_Shape: TypeAlias = int | Sequence[int]
_Operand: TypeAlias = Expr | float
_Fold: TypeAlias = Literal["sum", "least", "greatest"]
# An atom, or its Atomese.
_Atomese: TypeAlias = Atom | str
# Ids, or atoms that are in the table.
_Atoms: TypeAlias = _Tensor | Sequence[int] | Sequence[_Atomese]
# An atom, or the name of a Predicate.
_Key: TypeAlias = Atom | str
# A variable, or the name of its column.
_Column: TypeAlias = Atom | str

def __getattr__(name: str) -> Callable[..., Atom]:
    """Any other name with a capital makes atoms of that type.

    >>> al.Member(al.Gene("TP53"), al.Number(1.50))
    (MemberLink (GeneNode "TP53") (NumberNode "1.5"))
    """

def variables(names: str) -> tuple[Atom, ...]:
    """A variable for each name.

    >>> al.variables("gene term")
    ((VariableNode "$gene"), (VariableNode "$term"))
    """

def devices() -> list[str]:
    """The URL of each device.

    >>> device.url in al.devices()
    True
    """

def load(url: _Path) -> Program:
    """Builds the program that a path, or a URL such as `opencl://:/tmp/vec.cl`, names.

    >>> with open("vec.cl", "w") as file:
    ...     _ = file.write(SCALE)
    >>> al.load("vec.cl").signatures
    ['scale(global float* x, float by)']
    """

class Error(Exception):
    """What atomlane refused, and why. A file's fault is an `OSError`, a lack of memory a
    `MemoryError`, and a wrong index an `IndexError`.

    >>> al.Concept(oak)
    Traceback (most recent call last):
    atomlane.Error: ConceptNode is not a link type, so it cannot hold atoms
    """

@final
class Atom:
    """A node or link with all that it holds, apart from any table. It can be hashed and pickled."""

    def __new__(cls, atom_type: str, /, *parts: Atom | str | float) -> Self:
        """A node of a name, or a link of atoms. A number stands for its `Number`.

        >>> al.Atom("List", oak, 2)
        (ListLink (ConceptNode "oak") (NumberNode "2"))
        """

    @staticmethod
    def parse(text: str) -> Atom:
        """The one atom that some Atomese holds.

        >>> al.Atom.parse('(Concept "oak")') == oak
        True
        """

    @property
    def type(self) -> str:
        """Its type's long name.

        >>> oak.type
        'ConceptNode'
        """

    @property
    def name(self) -> str | None:
        """A node's name.

        >>> oak.name, al.List().name
        ('oak', None)
        """

    @property
    def children(self) -> list[Atom]:
        """A link's children.

        >>> al.Member(oak, tree).children == [oak, tree]
        True
        """

@final
class Device:
    """An open device."""

    def __new__(cls, url: str | None = None) -> Self:
        """Opens a device. The default is `ATOMLANE_DEVICE`, else CUDA, an OpenCL GPU or the CPU.

        >>> al.Device("cpu://") == device
        True
        """

    @property
    def url(self) -> str:
        """A URL that names it.

        >>> device.url.startswith("cpu://")
        True
        """

    @property
    def info(self) -> dict[str, Any]:
        """Its names and limits.

        >>> device.info["kind"]
        'cpu'
        """

    def upload(self, data: _Numbers, dtype: _DType = None) -> Buffer:
        """A buffer with a copy of an array, a data frame, a list or a list of rows. A list is
        `int64` or `float64` by default. Each number must fit `dtype`.

        >>> device.upload(np.eye(2, dtype="uint8")).tolist()
        [[1, 0], [0, 1]]
        """

    def from_dlpack(self, array: _Tensor) -> Buffer:
        """A buffer in the memory of an array that is on this device, which it keeps alive.

        >>> array = np.ones(4)
        >>> device.from_dlpack(array).address == array.ctypes.data
        True
        """

    def zeros(self, shape: _Shape, dtype: _DType = None) -> Buffer:
        """A buffer of zeros, which are `float32` by default.

        >>> device.zeros((2, 1)).tolist()
        [[0.0], [0.0]]
        """

    def arange(self, len: int, dtype: _DType = None) -> Buffer:
        """The numbers from 0 up to `len`, which are `uint32` by default.

        >>> device.arange(3).tolist()
        [0, 1, 2]
        """

    def random(self, len: int, dtype: _DType = None, *, seed: int) -> Buffer:
        """Uniform numbers, the same on every device: floats from 0 to 1, or any integers.

        >>> round(device.random(10_000, seed=1).mean().item(), 1)
        0.5
        """

    def build(
        self, text: str, name: str = "program.cl", **options: Unpack[_BuildOptions]
    ) -> Program:
        """Builds a program, whose language is that of `name`. `checked` makes an access out of
        bounds an error.

        >>> text = "kernel void fill(global float *x) { x[get_global_id(0)] = N; }"
        >>> device.build(text, defines={"N": 7}, checked=True).fill(3, x)
        >>> x.tolist()
        [7.0, 7.0, 7.0]
        """

    def load(self, path: _Path, **options: Unpack[_BuildOptions]) -> Program:
        """As `build`, for a file.

        >>> with open("vec.cl", "w") as file:
        ...     _ = file.write(SCALE)
        >>> device.load("vec.cl").device == device
        True
        """

    def finish(self) -> None:
        """Waits for all of its work, and raises any failure of that.

        >>> device.finish()
        """

    def empty_pool(self) -> None:
        """Frees the memory of dropped buffers, for other libraries to use.

        >>> device.empty_pool()
        """

@final
class Program:
    """A program that is built for a device."""

    def __getattr__(self, name: str, /) -> Kernel:
        """One of its kernels.

        >>> device.build(SCALE).scale(3, x, 2)
        """

    def __getitem__(self, name: str, /) -> Kernel:
        """The same, also for a kernel whose name is that of another attribute.

        >>> device.build(SCALE)["scale"](3, x, 2)
        """

    @property
    def device(self) -> Device:
        """Its device.

        >>> device.build(SCALE).device == device
        True
        """

    @property
    def signatures(self) -> list[str]:
        """Its kernels with their parameters.

        >>> device.build(SCALE).signatures
        ['scale(global float* x, float by)']
        """

    @property
    def log(self) -> str:
        """What the compiler said.

        >>> device.build(SCALE).log
        ''
        """

    def stream(self) -> Stream:
        """Opens a stream of jobs, which a `with` statement closes.

        >>> with device.build(SCALE).stream() as stream:
        ...     stream.write("scale", 3, x, 2)
        >>> x.tolist()
        [6.0, 2.0, 4.0]
        """

@final
class Kernel:
    """A kernel. Unless it was built `checked`, nothing keeps a C kernel inside its buffers."""

    def __call__(self, grid: _Shape, /, *args: object, group: _Shape | None = None) -> None:
        """Checks the arguments against the signature, and launches so many work-items.
        A pointer takes a buffer or any array with DLPack, and a `local` pointer a length. A vector
        takes a list, and a struct its bytes. It waits only if another library shares an argument.

        >>> array = np.ones(2, "float32")
        >>> device.build(SCALE).scale(len(array), array, 2.5)
        >>> array.tolist()
        [2.5, 2.5]
        """

@final
class Stream:
    """Jobs for one program, which run in order while the writer goes on."""

    def write(
        self, kernel: str, grid: _Shape, /, *args: object, group: _Shape | None = None
    ) -> None:
        """Queues a launch. An array on the host is copied, and is the caller's again at once.

        >>> stream = device.build(SCALE).stream()
        >>> stream.write("scale", 3, x, 2)
        """

    def read(self) -> list[Buffer]:
        """Waits for the oldest unread job, and gives its host arrays as it left them, or raises.

        >>> stream = device.build(SCALE).stream()
        >>> stream.write("scale", 2, np.ones(2, "float32"), 3)
        >>> stream.read()[0].tolist()
        [3.0, 3.0]
        """

    def __len__(self) -> int:
        """The number of jobs that are written and not yet read.

        >>> len(device.build(SCALE).stream())
        0
        """

    def close(self) -> None:
        """Finishes its jobs, which can still be read.

        >>> device.build(SCALE).stream().close()
        """

    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@disjoint_base
class Expr:
    """Arithmetic on buffers, which is fused into one pass when it is computed.
    Operands have one `dtype`, and a number takes that of the other. They have one shape, or are
    flat, and a single number stands at every position. A fold, `repeat` and `tile` see theirs as
    flat. A comparison gives 1 or 0.

    >>> (2 * x / x.sum() + (x > 2)).eval()[0]
    2.0
    """

    def __array__(self, dtype: _DType = None, copy: bool | None = None) -> Any: ...
    def __float__(self) -> float: ...
    def __add__(self, other: _Operand, /) -> Expr: ...
    def __radd__(self, other: _Operand, /) -> Expr: ...
    def __sub__(self, other: _Operand, /) -> Expr: ...
    def __rsub__(self, other: _Operand, /) -> Expr: ...
    def __mul__(self, other: _Operand, /) -> Expr: ...
    def __rmul__(self, other: _Operand, /) -> Expr: ...
    def __truediv__(self, other: _Operand, /) -> Expr: ...
    def __rtruediv__(self, other: _Operand, /) -> Expr: ...
    def __lt__(self, other: _Operand, /) -> Expr: ...
    def __le__(self, other: _Operand, /) -> Expr: ...
    def __gt__(self, other: _Operand, /) -> Expr: ...
    def __ge__(self, other: _Operand, /) -> Expr: ...
    def __pow__(self, other: _Operand, modulus: None = None, /) -> Expr: ...
    def __rpow__(self, other: _Operand, modulus: None = None, /) -> Expr: ...
    def __eq__(self, other: _Operand, /) -> Expr: ...  # type: ignore[override]
    def __ne__(self, other: _Operand, /) -> Expr: ...  # type: ignore[override]
    def __neg__(self) -> Expr: ...
    def __abs__(self) -> Expr: ...
    @property
    def dtype(self) -> str:
        """The type of its numbers.

        >>> (x + 1).dtype
        'float32'
        """

    def eval(self, *, out: Buffer | None = None) -> Buffer:
        """Computes it, into a new buffer or into one that it may read.

        >>> (x * x).eval(out=x).tolist()
        [9.0, 1.0, 4.0]
        """

    def item(self) -> float:
        """Computes it, if it is one number.

        >>> (x * x).sum().item()
        14.0
        """

    def astype(self, dtype: _DType) -> Expr:
        """Each number as another type. A float is cut towards 0.

        >>> (x / 2).astype("int32").eval().tolist()
        [1, 0, 1]
        """

    def select(self, a: _Operand, b: _Operand) -> Expr:
        """`a` where this is not 0, and `b` elsewhere.

        >>> (x >= 2).select(x, -1).eval().tolist()
        [3.0, -1.0, 2.0]
        """

    def min(self, other: _Operand) -> Expr:
        """The smaller of each pair.

        >>> x.min(2).eval().tolist()
        [2.0, 1.0, 2.0]
        """

    def max(self, other: _Operand) -> Expr:
        """The larger of each pair.

        >>> x.max(2).eval().tolist()
        [3.0, 2.0, 2.0]
        """

    def remainder(self, other: _Operand) -> Expr:
        """The remainder of each division. Unlike that of Python's `%`, it has the sign of this one.

        >>> (-x).remainder(2).eval()[0]
        -1.0
        """

    def fold_rows(self, width: int, fold: _Fold = "sum") -> Expr:
        """One number for each row of `width`.

        >>> device.arange(4).fold_rows(2).eval().tolist()
        [1, 5]
        """

    def repeat(self, each: int) -> Expr:
        """Each number so many times running.

        >>> device.arange(2).repeat(2).eval().tolist()
        [0, 0, 1, 1]
        """

    def tile(self, times: int) -> Expr:
        """All its numbers so many times over.

        >>> device.arange(2).tile(2).eval().tolist()
        [0, 1, 0, 1]
        """

    def sum(self) -> Expr:
        """The sum of its numbers.

        >>> x.sum().item()
        6.0
        """

    def least(self) -> Expr:
        """The least of its numbers.

        >>> x.least().item()
        1.0
        """

    def greatest(self) -> Expr:
        """The greatest of its numbers.

        >>> x.greatest().item()
        3.0
        """

    def mean(self) -> Expr:
        """The mean of its floats.

        >>> x.mean().item()
        2.0
        """

    def sqrt(self) -> Expr:
        """The square root of each float.

        >>> round(x.sqrt().eval()[0], 3)
        1.732
        """

    def exp(self) -> Expr:
        """e to the power of each float.

        >>> round(x.exp().eval()[0], 3)
        20.086
        """

    def ln(self) -> Expr:
        """The natural logarithm of each float.

        >>> round(x.ln().eval()[0], 3)
        1.099
        """

    def log2(self) -> Expr:
        """The logarithm to base 2 of each float.

        >>> round(x.log2().eval()[0], 3)
        1.585
        """

    def sin(self) -> Expr:
        """The sine of each float.

        >>> round(x.sin().eval()[0], 3)
        0.141
        """

    def cos(self) -> Expr:
        """The cosine of each float.

        >>> round(x.cos().eval()[0], 3)
        -0.99
        """

    def tan(self) -> Expr:
        """The tangent of each float.

        >>> round(x.tan().eval()[0], 3)
        -0.143
        """

    def tanh(self) -> Expr:
        """The hyperbolic tangent of each float.

        >>> round(x.tanh().eval()[0], 3)
        0.995
        """

    def floor(self) -> Expr:
        """Each float rounded down.

        >>> (x / 2).floor().eval().tolist()
        [1.0, 0.0, 1.0]
        """

@final
class Buffer(Expr):
    """An array of numbers in device memory. Positions, flags and ids are `uint32`.
    Sorting, scanning and the like see it as flat, and need 32- or 64-bit numbers.

    >>> np.asarray(x).tolist()
    [3.0, 1.0, 2.0]
    """

    def __array__(self, dtype: _DType = None, copy: bool | None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lets another library share it, on `cpu://` and `cuda://`.

        >>> np.from_dlpack(x)[0] = 7
        >>> x[0]
        7.0
        """

    @property
    def device(self) -> Device:
        """Its device.

        >>> x.device == device
        True
        """

    @property
    def shape(self) -> tuple[int, ...]:
        """Its length along each axis.

        >>> x.shape
        (3,)
        """

    @property
    def address(self) -> int:
        """Where its first number is, on `cpu://` and `cuda://`.

        >>> x[1:].address - x.address
        4
        """

    def __len__(self) -> int:
        """Its length along the first axis.

        >>> len(device.zeros((2, 5)))
        2
        """

    def __getitem__(self, index: int | slice, /) -> Any:
        """A number, or a view of some rows.

        >>> x[-1], x[:2].tolist()
        (2.0, [3.0, 1.0])
        """

    def reshape(self, shape: _Shape) -> Buffer:
        """A view with another shape.

        >>> x.reshape((1, 3)).tolist()
        [[3.0, 1.0, 2.0]]
        """

    def tolist(self) -> list[Any]:
        """Waits for the work that writes it, and copies it to lists.

        >>> x.tolist()
        [3.0, 1.0, 2.0]
        """

    def to(self, device: Device | str) -> Buffer:
        """A copy on any device.

        >>> x.to("cpu://").tolist()
        [3.0, 1.0, 2.0]
        """

    def write(self, data: _Numbers) -> None:
        """Copies as many numbers into it as it has.

        >>> x[1:].write([8, 9])
        >>> x.tolist()
        [3.0, 8.0, 9.0]
        """

    def sort(self) -> Buffer:
        """Its numbers from the least to the greatest. NaN comes last.

        >>> x.sort().tolist()
        [1.0, 2.0, 3.0]
        """

    def argsort(self) -> Buffer:
        """The positions that would sort it. Equal numbers keep their order.

        >>> x.argsort().tolist()
        [1, 2, 0]
        """

    def unique(self) -> Buffer:
        """Each of its numbers once, in order.

        >>> device.upload([5, 2, 5]).unique().tolist()
        [2, 5]
        """

    def scan(self, *, exclusive: bool = False) -> Buffer:
        """The sum of the numbers up to each, or of those before it.

        >>> x.scan().tolist(), x.scan(exclusive=True).tolist()
        ([3.0, 4.0, 6.0], [0.0, 3.0, 4.0])
        """

    def gather(self, positions: _Numbers) -> Buffer:
        """The row at each position. One that is not there has all bits set, which is NaN.

        >>> x.gather([2, 0, 9]).tolist()
        [2.0, 3.0, nan]
        """

    def scatter(self, positions: _Numbers, values: _Numbers) -> None:
        """Writes each value at its position in a flat buffer. Of two for one place the last stays.

        >>> x.scatter([0, 0], [8, 9])
        >>> x.tolist()
        [9.0, 1.0, 2.0]
        """

    def compact(self, flags: Expr | _Numbers) -> Buffer:
        """Its numbers whose flags are not 0.

        >>> x.compact(x != 1).tolist()
        [3.0, 2.0]
        """

    def search(self, wanted: _Numbers) -> Buffer:
        """For each wanted number, how many of its own are less. It must be sorted.

        >>> x.sort().search([2, 2.5]).tolist()
        [1, 2]
        """

    def histogram(self, edges: Sequence[float]) -> Buffer:
        """How many of its numbers are in each bin, from one edge up to but not including the next.

        >>> x.histogram([0, 2, 4]).tolist()
        [1, 2]
        """

    def reduce_by_key(self, values: _Numbers, fold: _Fold = "sum") -> tuple[Buffer, Buffer]:
        """Its distinct numbers as keys, and the fold of each one's values.

        >>> keys, sums = device.upload([7, 4, 7]).reduce_by_key(x)
        >>> keys.tolist(), sums.tolist()
        ([4, 7], [1.0, 5.0])
        """

@final
class Table:
    """A set of atoms with their values, in device memory.
    It pickles through its snapshot, and is unpickled on the default device.

    >>> import pickle
    >>> pickle.loads(pickle.dumps(table)).value(oak, "kg")
    [900.0]
    """

    def __new__(cls, device: Device | str | None = None) -> Self:
        """An empty table.

        >>> len(al.Table("cpu://"))
        0
        """

    @property
    def device(self) -> Device:
        """Its device.

        >>> table.device == device
        True
        """

    def __len__(self) -> int:
        """The number of its atoms.

        >>> len(table)
        8
        """

    def __contains__(self, atom: _Atomese, /) -> bool:
        """Whether it has an atom.

        >>> oak in table, '(Concept "elm")' in table
        (True, False)
        """

    def count_types(self) -> dict[str, int]:
        """The number of atoms of each type.

        >>> table.count_types()
        {'ConceptNode': 5, 'MemberLink': 3}
        """

    def add(self, *atoms: _Atomese) -> None:
        """Adds atoms with all that they hold. For many, `add_rows` is far faster.

        >>> table.add(al.Member(al.Concept("elm"), tree), '(Concept "moss" (stv 1 0.5))')
        >>> len(table)
        11
        """

    def add_rows(
        self,
        source: _Path | _ArrowStream,
        template: str,
        *,
        separator: str | None = None,
        header: bool | None = None,
        skip: int = 0,
        quotes: bool = True,
    ) -> int:
        """Adds the atoms and values that a template makes of each row, and counts the rows.
        The rows are those of a CSV, TSV, Parquet or Arrow file, or of anything with an Arrow
        stream, such as a data frame. A fault in any row adds nothing.

        >>> import pyarrow as pa
        >>> table.add_rows(pa.table({"name": ["elm"]}), '(Member (Concept $name) (Concept "tree"))')
        1
        """

    def load(self, path: _Path, *, fixpoint: bool = False, literal: bool = False) -> None:
        """Reads Atomese and executes its forms, or reads a snapshot. The options are the command's.

        >>> table.save("plants.scm.gz")
        >>> other = al.Table()
        >>> other.load("plants.scm.gz")
        >>> len(other)
        8
        """

    def save(self, path: _Path) -> None:
        """Writes a snapshot if the name ends in `.atoms`, and otherwise Atomese.

        >>> table.save("plants.atoms")
        """

    def to_bytes(self) -> bytes:
        """Its snapshot.

        >>> b"atomlane" in table.to_bytes()
        True
        """

    @classmethod
    def from_bytes(cls, snapshot: bytes, device: Device | str | None = None) -> Self:
        """The table that a snapshot holds.

        >>> len(al.Table.from_bytes(table.to_bytes()))
        8
        """

    def to(self, device: Device | str) -> Table:
        """A copy on any device, with the same ids.

        >>> table.to("cpu://").names(rows[plant]) == table.names(rows[plant])
        True
        """

    def query(self, *patterns: _Atomese) -> Rows:
        """The ways to fill the variables of all patterns. One whole `Meet` or `Query` works too.

        >>> kg = al.ValueOf(plant, al.Predicate("kg"))
        >>> table.query(al.Member(plant, tree), al.GreaterThan(kg, 500))
        plant
        oak
        >>> table.query('(Member (Variable "$x") (Concept "herb"))').tolist()
        [('fern',)]
        """

    def derive(self, *rules: _Atomese) -> int:
        """Applies `Query` rules until nothing new appears, and counts the atoms that they added.

        >>> table.derive(al.Query(al.Member(plant, kind), al.Inheritance(plant, kind)))
        3
        """

    def run(self, text: str, *, fixpoint: bool = False, trusted: bool = False) -> list[Any]:
        """Runs Atomese, and gives the results of its forms: `Rows` for a query, else a value.
        With `fixpoint` its rules run together and stay in force. Only with `trusted` may it launch
        C kernels.

        >>> table.run('(cog-execute! (Plus (Number 1) (Number 2)))')
        [(NumberNode "3")]
        """

    def ids(self, atoms: _Atoms) -> Buffer:
        """The id of each atom.

        >>> table.ids([oak, tree]).tolist()
        [0, 1]
        """

    def atoms(self, ids: _Atoms) -> list[Atom]:
        """The atom of each id.

        >>> table.atoms([1])
        [(ConceptNode "tree")]
        """

    def names(self, ids: _Atoms) -> list[str | None]:
        """The name of each node, or the Atomese of each link.

        >>> table.names(counts[kind])
        ['tree', 'herb']
        """

    def incoming(self, *atoms: _Atomese) -> list[Atom]:
        """The links that hold all of some atoms.

        >>> table.incoming(herb)
        [(MemberLink (ConceptNode "fern") (ConceptNode "herb"))]
        """

    def remove(self, atoms: _Atoms, *, recursive: bool = False) -> None:
        """Removes atoms. One that a link holds is refused, unless the links are to go too.

        >>> table.remove([tree], recursive=True)
        >>> len(table)
        5
        """

    def value(self, atom: _Atomese, key: _Key) -> Any:
        """An atom's value, as a list or an atom, or `None`.

        >>> table.value(oak, "kg"), table.value(tree, "kg")
        ([900.0], None)
        """

    def set_value(self, atom: _Atomese, key: _Key, value: object) -> None:
        """Sets a value of numbers, strings, bools, an atom, or a list of such. `None` erases it.

        >>> table.set_value(oak, "latin", "Quercus")
        >>> table.value(oak, "latin")
        ['Quercus']
        """

    def gather(self, key: _Key, atoms: _Atoms, dtype: _DType = None) -> Buffer:
        """A row of numbers for each atom, of NaN if it has none. They keep their stored precision.

        >>> table.gather("kg", [pine, tree]).tolist()
        [[300.0], [nan]]
        """

    def scatter(
        self, key: _Key, atoms: _Atoms, numbers: Expr | _Numbers, *, add: bool = False
    ) -> None:
        """Gives each atom a row of floats as its value, or adds the row to its value.

        >>> table.scatter("embedding", [oak, pine], np.eye(2, dtype="float32"))
        >>> table.value(pine, "embedding")
        [0.0, 1.0]
        """

@final
class Rows:
    """The answer to a query, which is computed as it is asked for, and always in one order.
    Atoms that are added later do not show in it.

    >>> sorted(rows)
    [('fern', 'herb'), ('oak', 'tree'), ('pine', 'tree')]
    """

    def __iter__(self) -> Iterator[tuple[str | None, ...]]: ...
    @property
    def columns(self) -> list[str]:
        """The names of its columns.

        >>> rows.columns
        ['plant', 'kind']
        """

    def __len__(self) -> int:
        """The number of rows, which are counted without being listed.

        >>> len(rows)
        3
        """

    def __getitem__(self, column: _Column, /) -> Buffer:
        """A column of ids. All rows must fit on the device.

        >>> sorted(table.names(rows[kind]))
        ['herb', 'tree', 'tree']
        """

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Its rows for pyarrow, Polars, pandas or DuckDB, in batches, with names as dictionaries.

        >>> import pyarrow as pa
        >>> pa.table(rows)["kind"].type
        DictionaryType(dictionary<values=string, indices=int32, ordered=0>)
        """

    def tolist(self) -> list[tuple[str | None, ...]]:
        """Its rows. A node is its name, a link its Atomese, and an unbound variable `None`.

        >>> ("oak", "tree") in rows.tolist()
        True
        """

    def limit(self, rows: int) -> Rows:
        """Only its first rows.

        >>> len(rows.limit(2))
        2
        """

    def among(self, variable: _Column, atoms: _Atoms) -> Rows:
        """The query again, with a variable held to some atoms. That answers a batch of queries.
        Its rows can be grouped, but not held again.

        >>> sorted(rows.among(plant, [oak, fern]))
        [('fern', 'herb'), ('oak', 'tree')]
        """

    def group_by(self, *variables: _Column) -> Groups:
        """The query again, as the distinct bindings of some variables.

        >>> rows.group_by(kind).tolist()
        [('tree',), ('herb',)]
        """

    def nearest(
        self,
        variable: _Column,
        key: _Key,
        queries: _Numbers,
        k: int,
        metric: Literal["cosine", "euclidean", "dot"] = "cosine",
    ) -> tuple[Buffer, Buffer]:
        """For each query vector, the ids of the `k` atoms of a column whose vectors under a key
        are nearest, and their distances.

        >>> ids, distances = rows.nearest(plant, "kg", [290], 2, "euclidean")
        >>> table.names(ids), distances.tolist()
        (['pine', 'fern'], [[10.0, 288.0]])
        """

    def explain(self) -> Plan:
        """Runs the join, and reports on each step.

        >>> "Join" in str(rows.explain())
        True
        """

    def to_dot(self) -> str:
        """Its rows as a graph for Graphviz.

        >>> rows.to_dot().count("->")
        3
        """

@final
class Plan:
    """A query's operators with the rows and time of each, to print or to show in a notebook."""

@final
class Groups:
    """A row for each group: its atoms, and then its aggregates.
    They are computed when they are first needed, from the table as it then is.

    >>> counts
    kind  count
    tree  2
    herb  1
    """

    def __iter__(self) -> Iterator[tuple[Any, ...]]: ...
    @property
    def columns(self) -> list[str]:
        """The names of its columns.

        >>> counts.columns
        ['kind', 'count']
        """

    def __len__(self) -> int:
        """The number of groups.

        >>> len(counts)
        2
        """

    def __getitem__(self, column: _Column, /) -> Buffer:
        """A column of ids, or an aggregate as `float64`.

        >>> counts["count"].tolist()
        [2.0, 1.0]
        """

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """As for `Rows`. Counts are `int64`.

        >>> import pyarrow as pa
        >>> pa.table(counts).to_pydict()
        {'kind': ['tree', 'herb'], 'count': [2, 1]}
        """

    def tolist(self) -> list[tuple[Any, ...]]:
        """Its rows, with atoms as in `Rows.tolist`.

        >>> counts.tolist()
        [('tree', 2), ('herb', 1)]
        """

    def count(self, *, name: str = "count") -> Groups:
        """Adds a column: the number of each group's rows.

        >>> rows.group_by().count().tolist()
        [(3,)]
        """

    def count_distinct(self, variable: _Column, *, name: str = "distinct") -> Groups:
        """Adds a column: the number of different atoms that a variable has.

        >>> rows.group_by().count_distinct(kind).tolist()
        [(2,)]
        """

    def sum(self, of: _Column, key: _Key, *, name: str = "sum") -> Groups:
        """Adds a column: the sum of the values of a variable, or of a link with variables.

        >>> counts.sum(plant, "kg").tolist()
        [('tree', 2, 1200.0), ('herb', 1, 2.0)]
        """

    def mean(self, of: _Column, key: _Key, *, name: str = "mean") -> Groups:
        """As `sum`, for the mean.

        >>> counts.mean(plant, "kg")["mean"].tolist()
        [600.0, 2.0]
        """

    def least(self, of: _Column, key: _Key, *, name: str = "least") -> Groups:
        """As `sum`, for the least.

        >>> counts.least(plant, "kg")["least"].tolist()
        [300.0, 2.0]
        """

    def greatest(self, of: _Column, key: _Key, *, name: str = "greatest") -> Groups:
        """As `sum`, for the greatest.

        >>> counts.greatest(plant, "kg")["greatest"].tolist()
        [900.0, 2.0]
        """

    def top(
        self, k: int, by: Expr | str | None = None, *, of_each: _Column | None = None
    ) -> Groups:
        """The `k` groups with the greatest numbers, in all or for each atom of a variable.
        By default the numbers are the first aggregate.

        >>> counts.top(1).tolist(), counts.top(1, by=-counts["count"]).tolist()
        ([('tree', 2)], [('herb', 1)])
        """

    def having(self, condition: Expr | str) -> Groups:
        """The groups for which a condition is not 0.

        >>> counts.having(counts["count"] > 1).tolist()
        [('tree', 2)]
        """

    def with_column(self, name: str, numbers: Expr | str) -> Groups:
        """The same with one more column of numbers.

        >>> counts.with_column("half", counts["count"] / 2).tolist()
        [('tree', 2, 1.0), ('herb', 1, 0.5)]
        """

    def store(self, holder: _Column, key: _Key, numbers: Expr | str | None = None) -> None:
        """Sets each group's number as the value of a variable, or of a link of variables.

        >>> counts.store(kind, "members")
        >>> table.value(tree, "members")
        [2.0]
        """

    def to_dot(self) -> str:
        """Its rows as a graph for Graphviz.

        >>> rows.group_by(plant, kind).count().to_dot().count("->")
        3
        """
