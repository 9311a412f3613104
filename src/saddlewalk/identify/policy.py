"""The tuning numbers of `fit`, each with its reason. Errors are logarithms of an RMSE."""

from dataclasses import dataclass

from saddlewalk.optimize.local.descent import DescentOptions


@dataclass(frozen=True)
class Policy:
    # Work, in about seconds of one core. A short record is fitted in a moment.
    least_work: float = 3.0
    most_work: float = 80.0
    full_work_at: int = 1400  # samples of one input and one output
    refit_share: float = 0.3  # the race has what this and the search leave
    climb_share: float = 0.7  # of the race; in the rest only the best run on
    search_share: float = 0.1
    linear_share: float = 0.05  # for refitting the linear model
    most_parts: int = 16  # in which many outputs are also raced apart

    # Validation
    folds: int = 5
    study: int = 8192  # samples on which candidates are compared
    study_times: int = 50  # or so many autocorrelation times, up to four times as many samples
    most_runs: int = 12  # of a fold that are judged, since each needs a start state
    free_run_share: float = 0.7  # of the score; the rest is for predictions
    finest: float = 3e-4  # of the spread; below it a network's error is the luck of its descent
    averaging: float = 0.3  # the share of the generalisation gap that an ensemble closes
    little_overfit: float = 0.25  # a generalisation gap at which more training still helps
    widest_gap: float = 2.0  # that counts for it

    # The race
    states: tuple[int, ...] = (0, 1, 2, 3, 4, 6, 8, 12, 16)
    hidden: tuple[int, ...] = (0, 4, 8, 16, 32)
    few_samples: int = 500  # with which the first networks have the fewest units
    breadth: int = 8  # so many of the best have their neighbours tried
    opening_share: float = 0.4  # of the race, at most, for the first linear models and networks
    promise: float = 0.3  # what a kind of step that was never tried is hoped to gain
    most_repeats: int = 2  # trials on one fold, each from another start
    most_charge: float = 0.03  # per log of the weights; slow errors understate what a log tells
    idle: float = 0.5  # an input whose effect is below this share of the error may be dropped

    # Training
    rounds: int = 6  # of descent, between which the noise model and the priors are fitted
    round: DescentOptions = DescentOptions(20, stall=2e-3, patience=5)  # noqa: RUF009
    stuck: float = 0.02  # a larger network that ends this far above a smaller one is stuck
    typical_steps: int = 120  # of a trial
    slowest: float = 5.0  # the longest time constant of a stable model, in lengths of a record
    exploding: float = 20.0  # an exponential growth of a disturbance by this much is instability

    # The ensemble
    temperature: float = 0.125  # a weight falls by e over this gap, or over less if folds agree
    own_share: float = 0.5  # of a member's gap is its own error; the rest is its candidate's
    probe_sizes: tuple[float, ...] = (0.1, 1.15)  # of the inputs on which members must agree
    least_weight: float = 0.02  # of the weightiest member's
    most_members: int = 24
    refit_steps: tuple[int, int] = (50, 150)  # that a member should get, and may get

    # Diagnosis
    sigmas: float = 4.0  # that make a test significant
    feedback_share: float = 0.05  # of an input's surprise; common causes explain less
    least_loop_gain: float = 0.15  # of a controller; a weaker loop is a shaker's coupling
    least_disturbance: float = 3e-3  # over its output's spread; a smaller one biases nothing
    large_drift: float = 0.2  # over its output's spread; a lesser one hardly misleads a free run
    spike: float = 0.5  # of an output's spread; a lesser miss is the model's, however unusual
    longest_delay: int = 300


POLICY = Policy()
