"""What a trace holds, and the device's memory at any of its operations."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rewarp.command import Engine, PathLike, as_operand, flags_of, output_of
from rewarp.results import Json

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class Operation:
    """One line of `rewarp dump`. `site` and `python` say where the program made the call."""

    id: int
    kind: str
    call: str
    thread: int
    stream: int
    kernel: str | None
    site: str | None
    python: str | None
    details: Any = field(repr=False)
    json: Json = field(repr=False)


def _operation_of(line: str) -> Operation:
    fields = json.loads(line)
    named = ("id", "kind", "call", "thread", "stream", "kernel", "site", "python", "details")
    return Operation(**{name: fields.get(name) for name in named}, json=fields)


def _id_of(operation: int | Operation) -> int:
    return operation.id if isinstance(operation, Operation) else operation


def _place_of(expression: str, dumped: str) -> str:
    """An expression for what the debugger says that it dumped."""
    said = re.search(r"^Wrote \S+: (?P<shape>[\d x]+) of (?P<type>.+?), from (?P<start>#t\d+|0x\w+)", dumped, re.M)
    if said is None:
        raise ValueError(f"{expression} is no buffer in global memory, and no pointer to one")
    if said["start"].startswith("#"):
        return said["start"]
    return f"({said['type']}*){said['start']} shape {said['shape'].replace(' x ', ',')}"


class Trace(os.PathLike[str]):
    """A trace's file. It will do wherever a path does."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Trace({str(self.path)!r})"

    def info(self) -> Json:
        """The object of `rewarp info --json`."""
        return dict(json.loads(output_of(["info", as_operand(self), "--json"])))

    def operations(self, *, kernel: str | None = None, stream: int | None = None) -> list[Operation]:
        """All, or those of one stream, or the launches of kernels whose names contain `kernel`."""
        lines = output_of(["dump", as_operand(self), "--json", *flags_of(kernel=kernel, stream=stream)])
        return [_operation_of(line) for line in lines.split("\n") if line]

    def buffer(
        self,
        what: str | int | Operation,
        *,
        before: int | Operation | None = None,
        after: int | Operation | None = None,
        dtype: "DTypeLike | None" = None,
        shape: int | Sequence[int] | None = None,
        schedule: PathLike | None = None,
        engine: Engine | None = None,
    ) -> "NDArray[Any]":
        """Replays up to an operation, and copies a buffer or a tensor out of the device's memory.

        `what` is the operation that allocated it, or an expression of the debugger: "$arg1" is what the launch's second
        parameter points to, and "#t7" the seventh tensor. Its type and shape are the trace's where that knows them, and
        else it is all bytes to its end. `dtype` reads the bytes as another type, and `shape` takes only so many.
        """
        import numpy

        operation = before if after is None else after
        if operation is None or (before is not None and after is not None):
            raise ValueError("give one operation, as `before` or as `after`")
        expression = what if isinstance(what, str) else f"#{_id_of(what)}"
        order = flags_of(schedule=Path(schedule).absolute() if schedule else None, engine=engine)
        moves = [f"goto op {_id_of(operation)}"]
        with tempfile.TemporaryDirectory(prefix="rewarp-") as folder:
            if after is not None:
                if not re.fullmatch(r"#t?\d+", expression):  # behind the launch, its parameters are gone
                    expression = _place_of(
                        expression, self._debug([*moves, f"dump {os.devnull} {expression}"], order, folder)
                    )
                moves.append("nextop")
            self._debug([*moves, f"dump buffer.npy {expression}"], order, folder)
            array: NDArray[Any] = numpy.load(Path(folder, "buffer.npy"))
        if dtype is not None:
            data = array.reshape(-1).view(numpy.uint8)
            array = data[: data.size - data.size % numpy.dtype(dtype).itemsize].view(dtype)
        if shape is not None:
            count = int(numpy.prod(shape))
            array = (array.reshape(-1)[:count] if count >= 0 else array).reshape(shape)
        return array

    def _debug(self, commands: Sequence[str], flags: Sequence[str], folder: str) -> str:
        script = [word for command in commands for word in ("-ex", command)]
        return output_of(["debug", str(self.path.absolute()), "--batch", "--from-start", *flags, *script], cwd=folder)
