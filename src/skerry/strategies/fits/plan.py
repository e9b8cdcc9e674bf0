"""What `auto` runs on a fit, and where cheap constraints are kept."""

from dataclasses import replace
from typing import Any

from skerry.engine.plan import LazyIslands, Plan, Portfolio, Problem, check_size
from skerry.spaces.box import Box
from skerry.strategies.fits.tuning import FIT

_COPIES_OF_A_TRIAL = 8  # in the queue, the strategies and the back end
_PATIENT_ROUNDS = 50


def fit_plan(auto: Any, problem: Problem) -> Plan:
    """Its usual plan, in which models of the misfits take the place of those of the cost, and of descent."""
    box, plain = problem.space, replace(problem.with_misfits(0), region=None)
    check_size(_COPIES_OF_A_TRIAL * problem.width, problem.misfits)
    genes = len(box.scales.levels) if isinstance(box, Box) else 0
    is_modelled = "models" in auto.strategies and 0 < genes <= FIT.most_genes
    replaced = ("models", "descent", "coordinates") if is_modelled else ("models",)
    others = tuple(name for name in auto.strategies if name not in replaced)
    plan: Plan = replace(auto, strategies=others or ("cma",)).plan(plain)
    if not (is_modelled and isinstance(box, Box)) or plan.solutions:
        return plan
    from skerry.strategies.fits.strategy import FitStrategy

    def portfolio(number: int) -> Portfolio:
        usual: Any = plan.islands[number]
        fit = FitStrategy(problem.part(plan.weights[number]), box, is_first=number == 0)
        return replace(usual, strategies=[fit, *(usual.strategies if others else ())])

    patience = max(FIT.patience_per_gene * (genes + 1), _PATIENT_ROUNDS * problem.width)
    per_epoch = min(plan.per_epoch, max(2 * genes, 4 * problem.width, (problem.max_evals or 0) // 1000))
    return replace(
        plan,
        islands=LazyIslands(len(plan.islands), portfolio),
        opening=per_epoch,
        per_epoch=per_epoch,
        patience=patience,
        longest_wait=2 * patience,
    )


def kept_plan(auto: Any, problem: Problem) -> Plan:
    """Its usual plan, with one more strategy that steps along the region's edge."""
    box = problem.space
    plan: Plan = auto.plan(replace(problem, region=None))
    if not (isinstance(box, Box) and "models" in auto.strategies) or plan.solutions:
        return plan
    if box.scales.levels.all() or len(box.scales.levels) > FIT.most_genes:
        return plan
    from skerry.strategies.fits.strategy import KeptStrategy

    def portfolio(number: int) -> Portfolio:
        usual: Any = plan.islands[number]
        kept = KeptStrategy(problem.part(plan.weights[number]), box, is_first=number == 0)
        return replace(usual, strategies=[kept, *usual.strategies])

    # Mending a candidate takes far longer than proposing it, so a run with no budget gives up sooner.
    patience = min(
        plan.patience,
        max(FIT.kept_patience_per_gene * (len(box.scales.levels) + 1), _PATIENT_ROUNDS * problem.width),
    )
    return replace(
        plan, islands=LazyIslands(len(plan.islands), portfolio), patience=patience, longest_wait=2 * patience
    )
