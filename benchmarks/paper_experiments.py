"""The three experiments of Khodabandehlou and Fadali (their section 5), and what they report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from saddlewalk.data import systems

# The paper trains on 100 rows and tests on 50. The last 20 of its 100 make every choice here.
TRAINING, VALIDATION, TEST = slice(0, 80), slice(80, 100), slice(100, 150)
KNOWN = slice(0, VALIDATION.stop)


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    system: Callable  # seed -> (u, y)
    regressors: Callable
    units: int
    start_std: float  # of the first weights
    paper_mse: dict  # by method
    paper_percent: dict
    paper_minima: int
    paper_components: int
    rescale: bool = False
    note: str = ""

    def rows(self, seed):
        """One data set: the network's inputs, (150, regressors), and its targets, (150, 1)."""
        u, y = self.system(seed=seed)
        if self.rescale:
            u, y = u / u[KNOWN].std(), y / y[KNOWN].std()
        inputs, targets = self.regressors(u, y)
        return inputs[: TEST.stop], targets[: TEST.stop, None]


EXPERIMENTS = [
    Experiment(
        "narma",
        "NARMA",
        partial(systems.narma, TEST.stop + 10, printed=True),
        systems.narma_regressors,
        units=6,
        start_std=1.0,
        paper_mse={"trajectory": 0.0461, "genetic": 0.0715, "backpropagation": 0.1184},
        paper_percent={"trajectory": 7.4, "genetic": 22},
        paper_minima=47,
        paper_components=6,
        note="Equation 42 as printed.",
    ),
    Experiment(
        "second_order",
        "Second-order plant",
        partial(systems.second_order, TEST.stop + 2, printed=True),
        systems.second_order_regressors,
        units=8,
        start_std=1.0,
        paper_mse={},
        paper_percent={"trajectory": 13.3, "genetic": 31.2},
        paper_minima=41,
        paper_components=5,
        note="Equation 44 as printed. The input's size, the first weights and the bounds are not "
        "stated, and are those of NARMA. The MSEs of the paper's table 2 were not available.",
    ),
    Experiment(
        "bouc_wen",
        "Bouc-Wen",
        systems.bouc_wen,
        systems.bouc_wen_regressors,
        units=7,
        start_std=float(np.sqrt(0.1)),
        paper_mse={"trajectory": 0.00161, "genetic": 0.00274, "backpropagation": 0.0139},
        paper_percent={},
        paper_minima=27,
        paper_components=6,
        rescale=True,
        note="The standard form of equation 47, under a multisine of 50 N RMS, with force and "
        "displacement scaled to unit variance. The paper states no excitation, length or unit, so "
        "its MSEs cannot be compared with ours in size. Of the largest errors it says only that "
        "the genetic algorithm's is twice the trajectory method's.",
    ),
]
