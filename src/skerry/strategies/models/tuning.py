"""The constants of the model strategies.

They were tuned together by an evolution strategy, on other problems than those in docs/benchmarks.md.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np

from skerry.strategies.models.fitting import Priors


@dataclass(frozen=True)
class ModelTuning:
    """The fields of `Priors`, where they are explained."""

    amplitudes: tuple[float, ...]  # linear, quadratic, bowl, rough, noise, distortion
    floors: tuple[float, ...]
    amplitude_rate: float
    amplitude_leap: float
    amplitude_pull: float
    length: float
    length_range: float
    length_rate: float
    turning_rate: float  # in 5 variables
    stretching_rate: float
    knee: float
    warp_penalty: float

    def priors(self, variables: int) -> Priors:
        fields = asdict(self) | {"amplitudes": np.array(self.amplitudes), "floors": np.array(self.floors)}
        return Priors(**fields | {"turning_rate": self.turning_rate * (5 / variables) ** 0.7})


@dataclass(frozen=True)
class TrustTuning:
    samples_per_variable: float = 6.4  # in a model of 5 variables
    samples_exponent: float = 0.27  # that grows with this power of the variables
    samples_per_width: float = 1.8
    noisy_samples: float = 2.0  # times as many, once the differences are near the noise
    most_samples: int = 220
    refits_exponent: float = 0.4  # a batch is worth this power of its width in fits
    quorum_share: float = 0.7  # of the width, the answers after which the radius changes
    least_share: float = 0.25  # of the width, the steps that one fit gives
    searched_steps: int = 16  # of a batch; the others are scattered, which takes no time
    most_pending: int = 32  # the points under way that steps keep clear of
    planned_per_gene: int = 40  # the evaluations until the first horizon, which then doubles
    horizon_stretch: float = 1.5  # A horizon moves this far to meet the end of the budget.
    design_per_variable: float = 2.3

    first_radius: float = 0.15  # for each variable, as a share of its range
    start_radius: float = 0.3  # times that, round a starting point that beats the design
    basin_radius: float = 0.02  # and round one that does not, which gets the second run
    widest: float = 0.4
    kept_promise: float = 0.65  # the share of the promised gain that counts as a full success
    growth: float = 2.27  # the radius after one, in lengths of the step
    weak_growth: float = 1.35  # and after a lesser gain
    following: float = 0.97  # how far the radius follows a short step that gained
    batch_following: float = 0.5  # the same for a batch
    failure_following: float = 0.115  # and one that did not
    shrinkage: float = 0.044  # after a failure, in 5 variables with 100 evaluations
    shrinkage_by_budget: float = 0.36  # it is slower by this power of a larger budget
    shrinkage_by_width: float = 0.63
    late_shrinkage: float = 1.6  # and this much faster at the budget's end
    signal: float = 3.0  # the region stays so large that costs in it differ by this many times the noise
    limit_signal: float = 3.0  # or a noisy constraint by this many times its own
    rounded_signal: float = 30.0  # or by this many times the gap between rounded costs

    boldness: float = 5.7  # a step hopes for a cost this many deviations below the mean
    boldness_after_failure: float = 3.5
    boldness_fade: float = 0.5  # the power of the budget's remaining share that scales both
    batch_boldness: float = 2.2  # times that, for the boldest step of a batch
    batch_radii: float = 0.35  # the spread of the logarithms of a batch's radii
    jitter: float = 0.57  # a bold step is sought from this share of the likeliest step away
    batch_jitter: float = 1.1
    least_jitter: float = 0.07
    least_scatter: float = 0.7  # in place of that, for a step that is not searched
    choice_breadth: float = 1.4  # times the design, and the boldness after a failure, where there are choices
    choice_shrinkage: float = 0.4  # times the usual
    choice_share: float = 0.8  # of steps that may change a choice
    choice_boldness: float = 0.9  # times the usual
    careful_share: float = 0.4  # of steps that are not bold, under constraints
    rounded_share: float = 0.2  # and among equal costs
    margin: float = 1.0  # they keep this many deviations inside each constraint

    patience: float = 4.5  # for each variable, the evaluations over which a run's pace is judged
    convincing_runs: int = 30  # that end at one point, after which a search with no budget stops
    agreeing_share: float = 0.9  # of all runs, that those must be
    same_end: float = 1e-3  # of each variable's range
    leading_claim: float = 6.0  # on the budget, while a run improves the best solution; otherwise 1
    least_pace: float = 0.09  # as a share of how far it lags behind the best


TRUST = TrustTuning()
MODEL = ModelTuning(
    amplitudes=(1.0, 0.25, 1.45, 0.36, 4e-6, 2e-5),
    floors=(1e-8, 7e-6, 1e-8, 7e-5, 1e-16, 1e-12),
    amplitude_rate=0.5,
    amplitude_leap=6.7,
    amplitude_pull=0.28,
    length=0.67,
    length_range=5.0,
    length_rate=1.06,
    turning_rate=0.027,
    stretching_rate=0.09,
    knee=0.4,
    warp_penalty=0.4,
)
# Where there are choices, costs tend to be rough and samples few, so the settings move more slowly.
MODEL_WITH_CHOICES = replace(MODEL, amplitude_rate=0.33, turning_rate=0.01, stretching_rate=0.06)
