"""The network, and where its parts lie.

    f = [x; u; 1]        h = tanh(M1 f)        [x_next; y] = M2 [f; h]

Both layers live in one matrix. Its rows give [x_next; y; M1 f] and its columns take [x; u; 1; h].
"""

from typing import NamedTuple


class Shape(NamedTuple):
    """A network's sizes, and where each part lies in its weight matrix."""

    states: int
    inputs: int
    outputs: int
    hidden: int

    @property
    def matrix(self) -> tuple[int, int]:
        return self.a.stop, self.h.stop

    @property
    def x(self) -> slice:
        """The columns that take the state, and the rows that give the next one."""
        return slice(0, self.states)

    @property
    def y(self) -> slice:
        """The rows that give the outputs."""
        return slice(self.states, self.states + self.outputs)

    @property
    def a(self) -> slice:
        """The rows that give the hidden units' arguments: M1."""
        return slice(self.y.stop, self.y.stop + self.hidden)

    @property
    def u(self) -> slice:
        """The columns that take the inputs."""
        return slice(self.states, self.one)

    @property
    def one(self) -> int:
        """The column of biases."""
        return self.states + self.inputs

    @property
    def h(self) -> slice:
        """The columns that take the hidden units."""
        return slice(self.one + 1, self.one + 1 + self.hidden)
