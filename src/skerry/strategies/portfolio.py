"""Which strategies `auto` runs on a box, on which islands, and how each is sized."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from skerry.engine.budget import UNLIMITED
from skerry.engine.plan import Problem, even_widths, window_for
from skerry.engine.strategy import Strategy
from skerry.spaces.box import Box
from skerry.strategies.cma.strategy import Cma, CmaStrategy, default_population
from skerry.strategies.de import Differential
from skerry.strategies.local.coordinates import CoordinateStrategy
from skerry.strategies.local.descent import DescentStrategy
from skerry.strategies.local.framed import FramedStrategy, framed_genes
from skerry.strategies.local.sqp import SqpStrategy, sqp_fits
from skerry.strategies.models.features import feature_count
from skerry.strategies.models.roles import HandOver, NoiseScoutStrategy, OpeningStrategy
from skerry.strategies.restarting import MANY_GENES, BudgetClaim, RestartingStrategy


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
    # With more than a few features a step takes milliseconds, so the models' budget then falls: for a
    # program in proportion, and for a Python objective by the power `feature_fade`.
    few_features: int = 40
    most_features: int = 200
    feature_fade: float = 4.0
    # A larger budget begins with an opening by the models; benchmarks/budgets.py shows its effect. For a
    # Python objective it has `opening_steps` over a power of the features, which take a quarter of a second.
    opening_steps: float = 40_000.0
    opening_power: float = 1.6
    opening_fade: float = 3.0  # the power of the budget by which it shrinks to that, from the models' budget
    most_opened: int = 200_000  # in all, for each worker; from this budget on there is no opening
    fewest_steps: int = 20  # in all, that are worth an opening
    noisy_opening: int = 40
    model_constraints: int = 60
    model_width: int = 16
    least_beside_models: int = 12
    most_model_islands: int = 4
    width_per_model_island: int = 128
    widest: int = 1024
    rounds_per_epoch: int = 4
    de_rounds: int = 300
    cma_quorum: float = 0.7
    scout_genes: int = 20
    scout_budget: int = 150  # times the square of the variables; with more, CMA-ES can learn their covariance
    coordinates_wait: int = 20  # The models make this many evaluations alone.
    coordinates_beside_models: int = 50  # the least budgets of the other strategies
    descent_budget: int = 3
    coordinates_budget: int = 10
    de_budget: int = 500

    descent: Claims = Claims(0.07, 20.0, 0.6, 15.0)  # noqa: RUF009
    sqp: Claims = Claims(3.0, 20.0, 3.0, 15.0)  # noqa: RUF009
    coordinates: Claims = Claims(0.01, 10.0, 0.02, 1.0)  # noqa: RUF009
    many_coordinates: Claims = Claims(0.1, 10.0, 1.0, 10.0)  # noqa: RUF009
    coordinates_by_models: Claims = Claims(0.01, 3.5, 0.02, 1.0)  # noqa: RUF009
    framed: Claims = Claims(0.2, 20.0, 0.6, 15.0)  # noqa: RUF009
    framed_by_models: Claims = Claims(0.2, 2.0, 0.3, 3.0)  # noqa: RUF009
    cma: Claims = Claims(1.0, 1.0, 1.0, 2.0)  # noqa: RUF009
    cma_share: float = 0.8  # of the budget, that it plans for
    cma_sigma: float = 0.17
    # In many variables a gradient costs as much as dozens of generations, so descent waits for CMA-ES for
    # this share of the budget, and at most this long. benchmarks/large.py tuned these, on seed 4.
    cma_opening_share: float = 0.7
    cma_opening: int = 36
    many_genes_sigma: float = 0.04
    de_share: float = 0.4
    de_span: int = 1400  # the budget of one run
    de_crowd: float = 0.28
    de_claim: float = 0.2  # 1 where it is favoured


TUNING = PortfolioTuning()


class IslandRecipe(NamedTuple):
    """An island: its width, and for each of its strategies, the name and how many trials it keeps out."""

    width: int
    parts: list[tuple[str, int]]


class BoxLayout:
    def __init__(self, problem: Problem, box: Box, names: tuple[str, ...], is_adaptive: bool) -> None:
        self.problem, self.box, self.names, self.is_adaptive = problem, box, names, is_adaptive
        self.genes = len(box.scales.levels)
        self.reals = int((box.scales.levels == 0).sum())
        self.is_constrained = len(problem.constraints.tolerance) > 0
        self.budget = problem.max_evals or math.inf
        self.per_gene, self.rounds = self.budget / self.genes, self.budget / problem.width
        least, most = TUNING.model_budget_in_all
        self.model_budget: float = min(max(least, TUNING.model_budget * self.genes), most)
        self.features, kind = feature_count(box), problem.objective_kind
        fade = 1.0 if kind == "program" else TUNING.feature_fade
        self.model_budget *= (TUNING.few_features / max(self.features, TUNING.few_features)) ** fade
        self.may_model = (
            "models" in names
            and self.features <= (TUNING.few_features if kind == "compiled" else TUNING.most_features)
            and len(problem.constraints.tolerance) <= TUNING.model_constraints
        )
        self.is_modelled = self.may_model and (self.budget <= self.model_budget or len(names) == 1)
        self.opening = self._opening()
        self.recipes = [
            recipe for width in even_widths(problem.width, TUNING.widest) for recipe in self._recipes(width)
        ]
        self.widths = [recipe.width for recipe in self.recipes]

    @property
    def per_epoch(self) -> int:
        usual = (
            2 * self.genes if self.is_modelled else max(8, min(self.budget / 50, 10 * self.genes + 50, 2000))
        )
        return int(max(usual, TUNING.rounds_per_epoch * self.problem.width))

    def _opening(self) -> int:
        """Return the evaluations that one worker spends on the models before the other strategies take over.

        Just above the budgets that the models have to themselves it is nearly as long as those, so that one
        more evaluation does no harm.
        """
        kind = self.problem.objective_kind
        is_long = TUNING.most_opened <= self.rounds < math.inf
        if not self.may_model or self.is_modelled or kind == "compiled" or is_long:
            return 0
        models = 1 + len(self.problem.constraints.tolerance)
        cheap = TUNING.opening_steps / self.features**TUNING.opening_power / models
        fading = self.model_budget * (self.model_budget / self.rounds) ** TUNING.opening_fade
        steps = self.model_budget if kind == "program" else min(self.model_budget, max(cheap, fading))
        # The first points of a run need no model, and so take no time.
        length = int(steps) + self.genes - self.problem.spent // self.problem.width
        return max(0, length) if steps >= TUNING.fewest_steps else 0

    def _recipes(self, width: int) -> list[IslandRecipe]:
        names = [name for name in self.names if self._suits(name)]
        if width == 1:
            return [IslandRecipe(1, [(name, 1) for name in names or ["cma"] * bool(self.names)])]
        local = min(width, TUNING.model_width)
        if self.is_modelled and self._is_narrow(width):
            return [IslandRecipe(width, [(name, width) for name in names])]
        if "cma" not in names and ("cma" in self.names or not names) and self.names:
            names.append("cma")
        has_models = self.may_model and self.rounds <= self.model_budget
        scouts = min(TUNING.most_model_islands, width // TUNING.width_per_model_island) * has_models
        main = width - scouts * local
        names = ["models"] * (has_models and "models" not in names and not scouts) + names
        if scouts:
            names = [name for name in names if name != "models"] or ["models"]
        fixed = local * ("models" in names) * (main > local) * (not self._is_narrow(width))
        parts = [(name, local if name == "models" else main - fixed) for name in names]
        return [IslandRecipe(main, parts), *[IslandRecipe(local, [("models", local)])] * scouts]

    def _suits(self, name: str) -> bool:
        if name == "models":
            return self.is_modelled or self.opening > 0
        if name == "coordinates":
            least = TUNING.coordinates_beside_models if self.is_modelled else TUNING.coordinates_budget
            return not self.is_constrained and self.per_gene >= least
        if self.is_modelled:
            return False
        if name == "descent":
            return self._may_descend() and 0 < TUNING.descent_budget * self.reals <= self.budget
        is_long = self.per_gene >= TUNING.de_budget and self.rounds >= TUNING.de_rounds
        return name == "cma" or self._favours_de() or is_long

    def _cma_opens(self) -> bool:
        is_fresh = self.problem.start is None and not (
            self.opening or self.is_modelled or self.is_constrained
        )
        return is_fresh and self.reals > MANY_GENES and "cma" in self.names and self.problem.width == 1

    def _may_descend(self) -> bool:
        fits = not self.is_constrained or sqp_fits(self.reals, self.problem.constraints)
        return fits and "descent" in self.names

    def _favours_de(self) -> bool:
        return self.is_constrained or self.reals < self.genes or self.per_gene < TUNING.coordinates_budget

    def strategies(self, number: int) -> list[Strategy]:
        recipe = self.recipes[number]
        problem = self.problem.part(recipe.width)
        if number:  # The other islands look elsewhere.
            problem = replace(problem, start=None)
        strategies = [self._strategy(problem, name, out) for name, out in recipe.parts]
        names = [name for name, _ in recipe.parts]
        if len(framed_genes(self.box)) and self._may_descend() and ("descent" in names or "models" in names):
            strategies.append(framed := FramedStrategy(problem, self.box))
            self._set_claims(
                framed, TUNING.framed_by_models if self.is_modelled or self.opening else TUNING.framed
            )
        if self._may_advise(names) and "models" not in names:
            strategies.append(NoiseScoutStrategy(problem, self.box, TUNING.noisy_opening * self.genes))
        for opening in (each for each in strategies if isinstance(each, OpeningStrategy)):
            for other in strategies:
                if isinstance(other, CmaStrategy) and self._may_advise(names):
                    opening.advise_under_noise(other)
                if other is not opening and "models" in names and self._is_narrow(self.problem.width):
                    self._hold_back(opening, other)
        return strategies

    def _is_narrow(self, width: int) -> bool:
        """Whether the models can fill the width by themselves."""
        return width < TUNING.model_width + TUNING.least_beside_models

    def _hold_back(self, opening: OpeningStrategy, other: Strategy) -> None:
        if isinstance(other, CoordinateStrategy):
            opening.hold_back(other, TUNING.coordinates_wait * self.genes)
        elif not isinstance(other, FramedStrategy) and not self.is_modelled:
            opening.hold_back(other)

    def _may_advise(self, names: list[str]) -> bool:
        is_simple = self.problem.width == 1 and self.reals == self.genes and not self.is_constrained
        fits = self.genes <= TUNING.scout_genes and self.budget <= TUNING.scout_budget * self.genes**2
        return self.may_model and "cma" in names and is_simple and fits

    def _strategy(self, problem: Problem, name: str, out: int) -> Strategy:
        if name == "models":
            return self._models(problem, out)
        strategy: RestartingStrategy
        if name == "descent":
            strategy = (
                SqpStrategy(self.box, problem.constraints)
                if self.is_constrained
                else DescentStrategy(self.box)
            )
            strategy.has_start = problem.start is not None
            claims = TUNING.sqp if self.is_constrained else TUNING.descent
        elif name == "coordinates":
            strategy = CoordinateStrategy(self.box)
            claims = TUNING.many_coordinates if self.genes > MANY_GENES else TUNING.coordinates
            claims = TUNING.coordinates_by_models if self.is_modelled or self.opening else claims
        elif name == "cma":
            least = max(default_population(self.genes), int(TUNING.cma_quorum * out))
            sigma = TUNING.many_genes_sigma if self._cma_opens() else TUNING.cma_sigma
            strategy = Cma(sigma=sigma).strategy(problem, TUNING.cma_share, least)
            claims = TUNING.cma
        else:
            # Small, wandering populations that move neighbouring variables together do what CMA-ES cannot.
            settings = Differential(
                last_population=max(4, out // 4), crossover_rate=0.2, contiguous=0.85, wandering=0.6
            )
            allowance = TUNING.de_share * ((problem.max_evals or math.inf) - problem.spent)
            strategy = settings.strategy(
                self.box, allowance, TUNING.de_span * self.genes, 1.0, TUNING.de_crowd
            )
            usual = 1.0 if self._favours_de() else TUNING.de_claim
            claims = Claims(usual, usual, max(usual, min(3.0, self.per_gene / 3000)), 1.0)
        strategy.most_out = UNLIMITED if problem.width > 1 else 1
        self._set_claims(strategy, claims)
        if self._cma_opens() and name in ("descent", "de"):
            wait = min(TUNING.cma_opening_share * self.budget, TUNING.cma_opening * self.genes)
            strategy.is_resting, strategy.rests_until = True, math.ceil(wait)
        return strategy

    def _models(self, problem: Problem, out: int) -> Strategy:
        """Beside a wider search, the models keep to their own width."""
        own = replace(problem, width=out)
        is_narrow, hand_over = self._is_narrow(self.problem.width), HandOver(UNLIMITED, UNLIMITED)
        if self.opening and (is_narrow or self.rounds > self.model_budget):
            noisy = max(TUNING.noisy_opening * self.genes * out**0.5, self.model_budget**2 / self.budget)
            exact = int(self.opening * out**0.5)
            hand_over = HandOver(exact, int(noisy if self.genes <= TUNING.scout_genes else min(noisy, exact)))
        strategy = OpeningStrategy(own, self.box, hand_over, not is_narrow and hand_over.exact < UNLIMITED)
        strategy.most_out, strategy.own_share = window_for(problem, out), out / problem.width
        return strategy

    def _set_claims(self, strategy: RestartingStrategy, claims: Claims) -> None:
        strategy.set_claims(
            BudgetClaim(*claims) if self.is_adaptive else BudgetClaim(1.0, 1.0, 1.0, 1.0, 1.0)
        )
