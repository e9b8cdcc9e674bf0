"""Which islands `auto` runs on a box, and how each is sized."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skerry.engine.island import Island
from skerry.engine.plan import Problem
from skerry.spaces.box import Box
from skerry.strategies.cma.island import Cma, CmaIsland, default_population
from skerry.strategies.de import Differential
from skerry.strategies.local.coordinates import CoordinateIsland
from skerry.strategies.local.descent import DescentIsland
from skerry.strategies.local.framed import FramedIsland, framed_genes
from skerry.strategies.local.island import LocalSearchIsland
from skerry.strategies.local.sqp import SqpIsland, sqp_fits
from skerry.strategies.models.features import feature_count
from skerry.strategies.models.roles import NoiseScoutIsland, OpeningIsland, RelayIsland
from skerry.strategies.models.trust import TrustRegionIsland
from skerry.strategies.restarting import MANY_GENES, BudgetClaim, RestartingIsland


class Claims(NamedTuple):
    """The fields of `BudgetClaim`."""

    usual: float
    opening: float
    holding: float
    advancing: float


@dataclass(frozen=True)
class PortfolioTuning:
    """From factorial experiments. Budgets are evaluations for each variable, unless they say otherwise."""

    model_budget: int = 200  # up to this, models are fitted; a step then takes 0.1 to 5 ms
    model_budget_in_all: tuple[int, int] = (1000, 4000)  # the least and the most that this may come to
    model_features: int = 40
    model_constraints: int = 60
    model_width: int = 256
    scout_genes: int = 20
    scout_budget: int = 150  # times the square of the variables; with more, CMA-ES can learn their covariance
    coordinates_beside_models: int = 50  # the least budgets of the other strategies
    descent_budget: int = 3
    coordinates_budget: int = 10
    de_budget: int = 500

    descent: Claims = Claims(0.07, 20.0, 0.6, 15.0)  # noqa: RUF009
    sqp: Claims = Claims(3.0, 20.0, 3.0, 15.0)  # noqa: RUF009
    coordinates: Claims = Claims(0.01, 10.0, 0.02, 1.0)  # noqa: RUF009
    many_coordinates: Claims = Claims(0.1, 10.0, 1.0, 10.0)  # noqa: RUF009
    coordinates_by_models: Claims = Claims(0.01, 2.0, 0.02, 1.0)  # noqa: RUF009
    framed: Claims = Claims(0.2, 20.0, 0.6, 15.0)  # noqa: RUF009
    framed_by_models: Claims = Claims(0.2, 2.0, 0.3, 3.0)  # noqa: RUF009
    cma: Claims = Claims(1.0, 1.0, 1.0, 2.0)  # noqa: RUF009
    cma_share: float = 0.8  # of the budget, that it plans for
    cma_sigma: float = 0.17
    de_share: float = 0.4
    de_span: int = 1400  # the budget of one run
    de_crowd: float = 0.28
    de_claim: float = 0.2  # 1 where it is favoured


TUNING = PortfolioTuning()


class Portfolio:
    def __init__(self, problem: Problem, box: Box, strategies: tuple[str, ...]) -> None:
        self.problem, self.box, self.width = problem, box, problem.width
        self.genes = len(box.scales.levels)
        self.reals = int((box.scales.levels == 0).sum())
        self.is_constrained = len(problem.constraints.tolerance) > 0
        self.budget = problem.max_evals or math.inf
        self.per_gene = self.budget / self.genes
        self._may_descend = "descent" in strategies
        least, most = TUNING.model_budget_in_all
        # A batch shares its fits, and whoever has many workers has a costly objective.
        self.model_budget = int(
            min(max(least, TUNING.model_budget * self.genes), most) * min(4.0, self.width**0.5)
        )
        self.may_model = (
            "models" in strategies
            and feature_count(box) <= TUNING.model_features
            and self.width <= TUNING.model_width
            and len(problem.constraints.tolerance) <= TUNING.model_constraints
        )
        self.is_modelled = self.may_model and (self.budget <= self.model_budget or len(strategies) == 1)
        self.names = [name for name in strategies if self._suits(name)] or ["cma"]

    def _suits(self, name: str) -> bool:
        if name == "models":
            return self.is_modelled or (self.may_model and self.problem.is_open_ended)
        if name == "coordinates":
            least = TUNING.coordinates_beside_models if self.is_modelled else TUNING.coordinates_budget
            return (
                not self.is_constrained
                and self.per_gene >= least
                and not (self.is_modelled and self.width > 1)
            )
        if self.is_modelled:
            return False
        if name == "descent":
            fits = not self.is_constrained or sqp_fits(self.reals, self.problem.constraints)
            return fits and 0 < TUNING.descent_budget * self.reals <= self.budget
        return name == "cma" or self._favours_de() or self.per_gene >= TUNING.de_budget

    def _favours_de(self) -> bool:
        return self.is_constrained or self.reals < self.genes or self.per_gene < TUNING.coordinates_budget

    def per_epoch(self) -> int:
        if self.is_modelled:
            return 2 * self.width if self.width > 1 else 2 * self.genes
        return int(max(8, 3 * self.width, min(self.budget / 50, 10 * self.genes + 50, 2000)))

    def islands(self) -> list[Island]:
        islands: list[Island] = []
        for name in self.names:
            if name == "models":
                principal = (
                    TrustRegionIsland(self.problem, self.box)
                    if self.is_modelled
                    else OpeningIsland(self.problem, self.box, self.model_budget // 2)
                )
                islands += [principal, RelayIsland(self.box, principal)] if self.width > 1 else [principal]
            else:
                islands += [self._island(name, copy) for copy in range(self._copies(name))]
        if self._needs_frames():
            islands.append(self._framed_island())
        if self._needs_scout():
            heir = next(island for island in islands if isinstance(island, CmaIsland))
            heir.advised_mean, heir.advised_covariance = np.zeros(self.genes), np.eye(self.genes)
            islands.append(NoiseScoutIsland(self.problem, self.box, heir))
        return islands

    def _needs_scout(self) -> bool:
        is_simple = self.width == 1 and self.reals == self.genes and not self.is_constrained
        fits = self.genes <= TUNING.scout_genes and self.budget <= TUNING.scout_budget * self.genes**2
        return self.may_model and "cma" in self.names and is_simple and fits

    def _needs_frames(self) -> bool:
        fits = not self.is_constrained or sqp_fits(self.reals, self.problem.constraints)
        descends = "descent" in self.names or (self.is_modelled and self.width == 1 and self._may_descend)
        return len(framed_genes(self.box)) > 0 and fits and descends

    def _framed_island(self) -> Island:
        island = FramedIsland(self.problem, self.box)
        most = 2.0 * self._descent_batch() / self.width if self.width > 2 else math.inf
        island.claims = BudgetClaim(
            *TUNING.framed_by_models if self.is_modelled else TUNING.framed, most=most
        )
        return island

    def _copies(self, name: str) -> int:
        if name == "descent":
            return 1 + min(7, int(self.width / 2 / self._descent_batch())) * (self.width > 2)
        return 1 + (name == "cma" and self.width > 2)

    def _descent_batch(self) -> float:
        """The mean size, as a gradient is followed by about two single steps."""
        return (self.reals + 2) / 3

    def _island(self, name: str, copy: int) -> RestartingIsland:
        island: RestartingIsland
        if name == "descent" and self.is_constrained:
            island, claims, batch = (
                SqpIsland(self.box, self.problem.constraints),
                TUNING.sqp,
                self._descent_batch(),
            )
        elif name == "descent":
            island, claims, batch = DescentIsland(self.box), TUNING.descent, self._descent_batch()
        elif name == "coordinates":
            island, batch = CoordinateIsland(self.box), 0.8 * self.genes
            claims = TUNING.many_coordinates if self.genes > MANY_GENES else TUNING.coordinates
            claims = TUNING.coordinates_by_models if self.is_modelled else claims
        elif name == "cma":
            least, share = (
                max(default_population(self.genes), self.width),
                TUNING.cma_share / self._copies(name),
            )
            island = Cma(sigma=TUNING.cma_sigma).island(self.problem, share, least, from_start=copy == 0)
            claims, batch = TUNING.cma, least
        else:
            # Small, wandering populations that move neighbouring variables together do what CMA-ES cannot.
            least = max(4, self.width)
            settings = Differential(last_population=least, crossover_rate=0.2, contiguous=0.85, wandering=0.6)
            allowance, span = TUNING.de_share * self.budget, TUNING.de_span * self.genes
            island = settings.island(self.box, allowance, span, growth=1.0, crowd=TUNING.de_crowd)
            usual = 1.0 if self._favours_de() else TUNING.de_claim
            claims, batch = Claims(usual, usual, max(usual, min(3.0, self.per_gene / 3000)), 1.0), least
        if isinstance(island, LocalSearchIsland):
            island.has_start = copy == 0 and self.problem.start is not None
        # An island that spent a large share in small batches would keep the others waiting.
        island.claims = BudgetClaim(*claims, most=2.0 * batch / self.width if self.width > 2 else math.inf)
        return island
