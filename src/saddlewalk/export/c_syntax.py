"""Numbers, users' text and the network's equations, spelt in C."""

import re
import textwrap
import unicodedata
import zlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.system import Vector
from saddlewalk.errors import SaddlewalkError

WIDTH = 96
INDENT = "    "


@dataclass(frozen=True)
class Real:
    """A floating type of C."""

    name: str  # "double" or "float"

    @property
    def dtype(self) -> type[np.floating]:
        return np.float32 if self.name == "float" else np.float64

    @property
    def suffix(self) -> str:
        """Of its literals, and of its functions in math.h."""
        return "f" if self.name == "float" else ""

    def rounded(self, values: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            rounded = np.asarray(values, dtype=self.dtype)
        if not np.isfinite(rounded).all():
            raise SaddlewalkError(f"the model's numbers reach beyond the range of a {self.name}")
        return rounded.astype(float)

    def literal(self, value: ArrayLike) -> str:
        """The shortest digits that give the value back."""
        return str(self.dtype(self.rounded(value))) + self.suffix

    def initializer(self, values: ArrayLike) -> str:
        """A literal, or nested braces of them with a line for each row."""
        array = np.asarray(values)
        if not array.ndim:
            return self.literal(array)
        parts = [self.initializer(part) for part in array]
        if array.ndim == 1:
            return textwrap.fill("{" + ", ".join(parts) + "}", WIDTH, subsequent_indent=" ")
        return "{\n" + textwrap.indent(",\n".join(parts), INDENT) + "\n}"


def quoted(text: str) -> str:
    """A user's text for a comment: on one line, with no mark of a comment and no trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", repr(text))


def identifier(text: str) -> str:
    """The nearest name that C allows, to go in front of every exported one."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    words = re.findall("[A-Za-z0-9]+", letters.encode("ascii", "ignore").decode())
    words = words if words and words[0][0].isalpha() else ["model", *words]
    if not letters.isascii():  # Names that differ only in what C cannot spell must still differ.
        words.append(f"{zlib.crc32(unicodedata.normalize('NFC', text).encode()):08x}")
    return "_".join(words)


def network_body(network: Network, real: Real) -> str:
    """The statements of one step, with the weights as constants and no term for a zero weight."""
    s, code = network.shape, _Statements(real)
    x, u = [f"x{i}" for i in range(s.states)], [f"u[{i}]" for i in range(s.inputs)]
    # The state is copied, so that `next` may be `x`. An unread copy would draw a warning.
    for i in np.flatnonzero(real.rounded(network.weights[:, s.x]).any(axis=0)).tolist():
        code.assign(f"const real {x[i]}", f"x[{i}]")
    x_next, y = network.equations(x, u, code)
    for target, values in ("next", x_next), ("y", y):
        for i, value in enumerate(values):
            code.assign(f"{target}[{i}]", value)
    return "\n".join(code.lines)


@dataclass
class _Statements:
    """The algebra whose scalars are expressions of C."""

    real: Real
    lines: list[str] = field(default_factory=list)

    def assign(self, target: str, value: str) -> None:
        self.lines += textwrap.wrap(
            f"{target} = {value};",
            WIDTH,
            initial_indent=INDENT,
            subsequent_indent=2 * INDENT,
            break_on_hyphens=False,
        )

    def affine(self, weights: Array, vector: Vector) -> Vector:
        sums = []
        for row in self.real.rounded(weights):
            terms = [
                self.real.literal(weight) + ("" if factor == 1 else f"*{factor}")
                for weight, factor in zip(row, vector, strict=True)
                if weight
            ]
            sums.append(" + ".join(terms).replace("+ -", "- ") or self.real.literal(0))
        return sums

    def tanh(self, vector: Vector) -> Vector:
        # One loop with no branch in it, which a compiler turns into vector instructions.
        for j, argument in enumerate(vector):
            self.assign(f"h[{j}]", f"clip({argument}, SATURATED)")
        if vector:
            self.lines.append(
                f"{INDENT}for (int j = 0; j < {len(vector)}; j++) h[j] = squash(h[j]);"
            )
        return [f"h[{j}]" for j in range(len(vector))]

    def clip(self, scalar: str, limit: float) -> str:
        return f"clip({scalar}, {self.real.literal(limit)})"
