"""The noise model of a candidate: a drift, a weight for each output, and heavy tails."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.disturbance import Disturbance, likeliest
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.objective import output_weights
from saddlewalk.statistics import correlation_time, mean_square, trust_in

ENOUGH = 8192  # samples, to tell the drift by
FEWEST_INDEPENDENT = 20
# No noise model is right, and residuals that a network has fitted look whiter than the noise is. So
# the data count for less against the priors than their number says: a tempered likelihood.
TEMPERING = 2.5


@dataclass(frozen=True)
class Likelihood:
    disturbance: Disturbance
    weight: Array  # (outputs,)
    variance: float  # of a residual, times the number of neighbours that are worth one

    @classmethod
    def of(cls, errors: Array, samples: Samples, least_white: float, widest: float) -> "Likelihood":
        """The likeliest for these errors. No output's weight is over `widest` times another's."""
        disturbance = likeliest(without_wild(errors), first_edges(samples), least_white)
        noise = cls(disturbance, np.ones_like(samples.weight), 1.0).on(samples, errors)
        residuals = np.where(noise.missing, np.nan, noise.residuals(errors))
        weight = output_weights(squares := mean_square(residuals), widest)
        lasting = min(correlation_time(residuals), max(len(errors) / FEWEST_INDEPENDENT, 1))
        return cls(
            disturbance,
            weight,
            TEMPERING * lasting * float(np.nanmean(weight**2 * squares)) + 1e-30,
        )

    def on(self, samples: Samples, errors: Array) -> Samples:
        """The samples under this noise model, with less trust where the errors are wild.

        An error of NaN, as of a censored value, leaves its sample out.
        """
        if np.count_nonzero(unknown := np.isnan(errors)) > samples.y.size - samples.measured:
            samples = replace(samples, y=np.where(unknown, np.nan, samples.y))
        return replace(
            samples, weight=self.weight, disturbance=self.disturbance, trust=trust_in(errors)
        )


def without_wild(errors: Array) -> Array:
    trust = trust_in(errors)
    return errors if trust is None else np.where(trust < 1, np.nan, errors)


def first_edges(samples: Samples) -> Indices:
    """Those of enough pieces to tell the drift by."""
    return samples.edges[: np.searchsorted(samples.edges, ENOUGH) + 1]
