"""Findings in sentences: the verdict, the notes, and a paragraph of methods."""

import math

from skerry._version import __version__
from skerry.categories.findings import GroupingFindings
from skerry.categories.search.kappa import default_balance
from skerry.categories.statistics.validation import ROUNDING
from skerry.tables.cells import listing

TITLES = {
    "kappa": "Cohen's kappa",
    "alpha": "Krippendorff's alpha",
    "fleiss_kappa": "Fleiss's kappa",
    "ac1": "Gwet's AC1",
}
_NEARLY_ALL = 0.85
_SLIGHT = 0.05  # of an even share
_KEEP = "Keep the existing groups."


def size_limits(found: GroupingFindings) -> str:
    least, most = found.share_limits
    return str(found.limits) + f" that each hold {least:.1%} to {most:.1%} of the ratings" * (most < 1)


def verdict(found: GroupingFindings) -> str:
    name, ungrouped = found.leading, found.lead(found.no_groups)
    new = found.validation.leading.new if found.validation else found.lead(found)
    if math.isnan(new.value):
        return f"{name.capitalize()} is undefined, as all the ratings fall in one group."
    if found.unchanged:
        words = "The new grouping is no better than the existing one: the search found the same groups."
        if found.worse:
            words += f" Groups chosen without some of the ratings did worse on those ratings. {_KEEP}"
        words += f" Their {name} is {found.lead(found)}."
    elif found.validation:
        words = f"Cross-validated {name} is {new}: {new.band}.{_validated_comparison(found)}"
    else:
        words = f"{name.capitalize()} is {new} on the ratings that chose the groups, which flatters it."
        words += _plain_comparison(found)
    if not found.unchanged and ungrouped.value > new.value + ROUNDING:
        return f"{words} Without groups, {name} is higher: {ungrouped.brief}."
    return f"{words} Without groups, {name} is {ungrouped.brief}."


def _plain_comparison(found: GroupingFindings) -> str:
    if found.existing:
        new, old = found.lead(found).value, found.lead(found.existing).value
        figure = f"the existing one, whose {found.leading} is {found.lead(found.existing).brief}."
        if new < old - ROUNDING:
            return f" Even so, the new grouping is worse than {figure} {_KEEP}"
        if new <= old + ROUNDING:
            return f" Even so, the new grouping is no better than {figure}"
    return " It was not cross-validated."


def _validated_comparison(found: GroupingFindings) -> str:
    _, existing, gain = found.validation.leading if found.validation else (None, None, None)
    if existing is None or gain is None:
        return ""
    if math.isnan(gain.value):
        return " There is no comparison, as one of the groupings has all the ratings in one group."
    covered = "on the ratings that it covers, " if found.unlisted else ""
    figures = f"the existing one, whose {found.leading} is {existing.brief}: {covered}the gain is {gain}"
    if found.improved:
        return f" The new grouping is more reliable than {figures}."
    if found.worse:
        return (
            f" The new grouping is worse than {figures}{', which may be chance' * (gain.high > 0)}. {_KEEP}"
        )
    return f" The new grouping is no better than {figures}{', which may be chance' * (gain.value >= 5e-4)}."


def _proof(found: GroupingFindings) -> list[str]:
    if not (proof := found.proof):
        return []
    name = found.objective
    if name != "cut" and not found.limits.balance and not found.has_preferences:
        limit = (
            f"No allowed grouping has {'an' if name == 'alpha' else 'a'} {name} above {1 - proof.bound:.4f}."
        )
        claim = f"no allowed grouping has a higher {name}"
    else:
        limit = f"No fitness is below {proof.bound:,.4f}, a gap of {proof.gap:.1%}."
        claim = f"no allowed grouping has a lower fitness, which is {fitness_meaning(found)}"
    return [f"Proved optimal: {claim}." if proof.optimal else f"Not proved: {proof.message}. {limit}"]


def fitness_meaning(found: GroupingFindings) -> str:
    costs = ["uneven sizes" if found.objective == "cut" else "uneven shares"] * (found.limits.balance > 0)
    costs += ["unmet preferences"] * found.has_preferences
    base = "the cut" if found.objective == "cut" else f"1 minus {found.objective}"
    return f"{base} plus the cost of {' and of '.join(costs)}" if costs else base


def _lopsided(found: GroupingFindings) -> list[str]:
    """Limits on sizes count categories, and leave the shares of the ratings free."""
    if found.objective == "cut" or found.limits.balance:
        return []
    faults = {
        "nearly all": [group for group, one in found.by_group.items() if one.share > _NEARLY_ALL],
        "almost none": [group for group, one in found.by_group.items() if one.share < _SLIGHT / found.k],
    }
    sentences = [
        f"Groups with {much} of the ratings: {', '.join(map(found.name, groups))}."
        for much, groups in faults.items()
        if groups
    ]
    advice = f"For more even shares, try --balance {default_balance(found.k):g}."
    return [" ".join([*sentences, advice])] if sentences else []


def all_notes(found: GroupingFindings) -> list[str]:
    notes = [*_proof(found), *_lopsided(found)]
    notes += [f"This preference is not met: {rule}." for rule in found.unmet]
    if found.unused:
        notes.append(f"Never used, so placed without evidence: {listing(found.unused, 20)}.")
    if found.unlisted:
        notes.append(
            f"Not in the existing grouping: {listing(found.unlisted, 20)}. They have new groups, but their "
            "pairs are left out of the existing grouping's figures and of the gain."
        )
    return [*notes, *found.notes, f"To repeat this run, use --seed {found.seed}."]


def methods_paragraph(found: GroupingFindings) -> str:
    return " ".join([*_data_and_search(found), *_statistics(found), *_outcome(found)])


def _data_and_search(found: GroupingFindings) -> list[str]:
    design, (fewest, most) = found.design, found.design.raters_per_item
    data = f"{found.pairs.total:,} pairs of labels"
    if design.items is not None:
        each = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        pool = f" of {design.raters:,}" if design.raters and design.raters > fewest else ""
        data = f"{design.items:,} items, each labelled by {each}{pool} raters"
    if design.units:
        data += f", in {design.units:,} clusters"
    aim = "minimised the weighted cut of Villmann et al."
    if found.objective != "cut":
        aim = f"maximised {TITLES[found.objective]} of the grouped labels"
    if found.limits.balance:
        uneven = "sizes" if found.objective == "cut" else "shares of the ratings"
        aim += f", with a penalty of weight {found.limits.balance:g} on uneven {uneven}"
    sentences = [
        f"The data were {data}.",
        f"We merged the {len(found.groups):,} categories into {size_limits(found)}, with skerry "
        f"{__version__} (seed {found.seed}), whose evolutionary search {aim.removesuffix('.')}.",
    ]
    if found.rules:
        sentences.append(
            f"Rules and preferences set beforehand: {len(found.rules):,}, of which "
            f"{len(found.rules) - len(found.unmet):,} were met."
        )
    if found.by_k:
        tried = ", ".join(str(one.k) for one in found.by_k)
        sentences.append(
            f"We tried {tried} groups and took the number with the highest {found.leading}; "
            "the estimates do not allow for that choice."
        )
    if found.proof and found.proof.optimal:
        sentences.append("The grouping was proved optimal for this objective and these limits.")
    return sentences


def _statistics(found: GroupingFindings) -> list[str]:
    design = found.design
    unit = "cluster" if design.units else "pair" if design.items is None else "item"
    sentences = [
        f"Agreement was measured by {TITLES[found.leading]} for nominal labels. Standard errors came from "
        f"the delta method, with {unit}s as the independent units; intervals are at 95%."
    ]
    if validation := found.validation:
        sentences.append(
            f"As the same data chose the groups, we used {validation.folds}-fold cross-validation: the whole "
            f"search was repeated without each fold of {unit}s, and its groups were judged on that fold. "
            "These intervals were widened for the differences between the folds' groups."
        )
    return sentences


def _outcome(found: GroupingFindings) -> list[str]:
    name = found.leading
    figures = [f"{found.lead(found.no_groups)} without groups"]
    if found.existing:
        figures.append(f"{found.lead(found.existing)} for the {found.existing.k:,} existing groups")
    sentences = [
        f"On all the data, {name} was {', '.join(figures)} and {found.lead(found)} for the new groups."
    ]
    if found.validation:
        new, _, gain = found.validation.leading
        difference = f", a difference of {gain} from the existing groups" if gain else ""
        sentences.append(f"Cross-validated {name} was {new}{difference}.")
    titles = TITLES | {"kappa": "Cohen's kappa on the pooled pairs"}
    others = {title: getattr(found.agreement, key) for key, title in titles.items() if key != name}
    listed = "; ".join(f"{title} {figure}" for title, figure in others.items() if figure)
    sentences.append(f"Other coefficients for the new groups, on all the data, were: {listed}.")
    low, high = min(found.shares), max(found.shares)
    return [*sentences, f"The new groups held {low:.1%} to {high:.1%} of the ratings."]
