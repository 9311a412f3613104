"""A pytree of named parameters as one flat vector, and that vector as variables of order one."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.errors import SaddlewalkError

LOG_SPAN = 10  # bounds of one sign that differ by this factor are searched on a log scale
SHORT = 8  # a vector up to this long may mix units, so each entry has a scale of its own


class Leaf(NamedTuple):
    name: str
    shape: tuple[int, ...]
    span: slice  # in the flat vector
    place: int  # among all leaves of the tree


class Layout:
    """Where a tree's numbers lie. Its other leaves (functions, flags, text) are kept as given."""

    def __init__(self, tree: Any) -> None:
        self._structure: Any
        found, self._structure = jax.tree.flatten_with_path(tree)
        self._given = [value for _, value in found]
        self.leaves: list[Leaf] = []
        values: list[Array] = [np.zeros(0)]
        for place, (path, value) in enumerate(found):
            if _is_numeric(value):
                name = jax.tree_util.keystr(path, simple=True, separator=".") or "p"
                first = self.leaves[-1].span.stop if self.leaves else 0
                values.append(np.asarray(value, dtype=float).ravel())
                span = slice(first, first + len(values[-1]))
                self.leaves.append(Leaf(name, np.shape(value), span, place))
                if not np.isfinite(values[-1]).all():
                    raise SaddlewalkError(f"the parameter {name!r} is not finite")
        self.values = np.concatenate(values)

    def tree(self, values: Any) -> Any:
        """The tree with these numbers in it."""
        leaves = list(self._given)
        for leaf in self.leaves:
            leaves[leaf.place] = values[leaf.span].reshape(leaf.shape)[()]
        return self._structure.unflatten(leaves)

    def names(self) -> list[str]:
        """One for each number, such as "gain" or "poles[2]"."""
        return [
            leaf.name + (str(list(index)) if index else "")
            for leaf in self.leaves
            for index in np.ndindex(leaf.shape)
        ]

    def limits(self, bounds: Mapping[str, Any]) -> tuple[Array, Array]:
        """Each number's lower and upper bound. A name stands for everything below it too."""
        lower, upper = np.full((2, len(self.values)), [[-np.inf], [np.inf]])
        for name in sorted(bounds, key=lambda name: len(str(name))):  # the most specific last
            named = [leaf for leaf in self.leaves if f"{leaf.name}.".startswith(f"{name}.")]
            if not named:
                known = ", ".join(leaf.name for leaf in self.leaves)
                raise SaddlewalkError(f"bounds names {name!r}, but the parameters are {known}")
            for leaf in named:
                lower[leaf.span], upper[leaf.span] = _pair(bounds[name], leaf)
                given = self.values[leaf.span]
                if (given < lower[leaf.span]).any() or (given > upper[leaf.span]).any():
                    raise SaddlewalkError(f"the parameter {leaf.name!r} starts outside its bounds")
        return lower, upper

    def sizes(self) -> Array:
        """A typical magnitude for each number, going by the values that were given."""
        sizes = np.abs(self.values)
        for leaf in self.leaves:
            own = sizes[leaf.span]
            if len(own) > SHORT or len(leaf.shape) > 1:
                own[:] = np.linalg.norm(own) / np.sqrt(max(len(own), 1))
        return np.where(sizes > 0, sizes, 1.0)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | jax.Array):
        return jnp.issubdtype(value.dtype, jnp.floating) or jnp.issubdtype(value.dtype, jnp.integer)
    return isinstance(value, Real) and not isinstance(value, bool)


def _pair(pair: Any, leaf: Leaf) -> tuple[Array, Array]:
    try:
        low, high = (
            np.broadcast_to(np.asarray(wide if edge is None else edge, float), leaf.shape).ravel()
            for edge, wide in zip(pair, (-np.inf, np.inf), strict=True)
        )
        if (low <= high).all():
            return low, high
    except (TypeError, ValueError):
        pass
    raise SaddlewalkError(
        f"the bounds of {leaf.name!r} must be (low, high), each None, a number or of shape "
        f"{leaf.shape}, with low <= high; not {pair!r}"
    )


@dataclass(frozen=True)
class Variables:
    """value = given + scale * z, or given * exp(scale * z). So z = 0 is what the user gave.

    Finite bounds lie one unit of z apart. A number between equal bounds is no variable.
    """

    given: Array  # (numbers,)
    free: Indices  # (variables,), as are all below
    logarithmic: Mask
    scale: Array
    lower: Array
    upper: Array

    @classmethod
    def of(cls, layout: Layout, bounds: Mapping[str, Any]) -> "Variables":
        low, high = layout.limits(bounds)
        free = np.flatnonzero(low < high)
        edges, given = np.array([low, high])[:, free], layout.values[free]
        near, far = np.sort(np.abs(edges), axis=0)
        logarithmic = (np.sign(edges).prod(axis=0) > 0) & (far >= LOG_SPAN * near)
        offsets = edges - given
        offsets[:, logarithmic] = np.log(edges[:, logarithmic] / given[logarithmic])
        lower, upper = np.sort(offsets, axis=0)
        open_ended = np.where(logarithmic, 1.0, layout.sizes()[free])
        scale = np.where(np.isfinite(upper - lower), upper - lower, open_ended)
        return cls(layout.values, free, logarithmic, scale, lower / scale, upper / scale)

    def __len__(self) -> int:
        return len(self.free)

    def values(self, z: Any) -> jax.Array:
        """All the numbers, in their own units."""
        given, moved = self.given[self.free], self.scale * z
        grown = given * jnp.exp(jnp.where(self.logarithmic, moved, 0.0))
        chosen = jnp.where(self.logarithmic, grown, given + moved)
        return jnp.asarray(self.given).at[self.free].set(chosen, unique_indices=True)

    def derivatives(self, values: Array) -> Array:
        """|d value / d z| of each variable."""
        return self.scale * np.where(self.logarithmic, np.abs(values[self.free]), 1.0)
