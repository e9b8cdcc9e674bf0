"""What was done, as a paragraph for a paper."""

from skerry._version import __version__
from skerry.categories.findings import GroupingFindings
from skerry.categories.wording import TITLES, size_limits
from skerry.tables.cells import listing


def methods_paragraph(found: GroupingFindings) -> str:
    return " ".join(
        [
            *_data(found),
            *(_adoption(found) if found.adopted else _search(found)),
            *_statistics(found),
            *_outcome(found),
        ]
    )


def _data(found: GroupingFindings) -> list[str]:
    design, (fewest, most) = found.design, found.design.raters_per_item
    data = f"{found.pairs.total:,} pairs of labels"
    if design.items is not None:
        each = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        pool = f" of {design.raters:,}" if design.raters and design.raters > fewest else ""
        data = f"{design.items:,} items, each labelled by {each}{pool} raters"
    if design.units:
        data += f", in {design.units:,} clusters"
    sentences = [f"The data were {data}."]
    if design.most_labels > 1:
        sentences.append(
            f"A rater gave an item up to {design.most_labels:,} labels. Each was paired with each label of "
            "the other raters, and a rater's labels of one group counted as one."
        )
    if found.pairs.left_out:
        sentences.append(
            f"We left out {len(found.pairs.left_out):,} of the {len(found.pairs.raters):,} raters."
        )
    return sentences


def _adoption(found: GroupingFindings) -> list[str]:
    if found.history:
        return [found.history]
    origin = "These data were used to choose the groups, so their figures on them are too high."
    return [
        f"We merged the {len(found.groups):,} categories into {found.k:,} groups, and measured agreement on "
        f"them with skerry {__version__}.",
        *([origin] if found.is_flattered else []),
    ]


def scheme_sentences(scale: list[str], alone: list[str], has_parents: bool) -> list[str]:
    sentences = []
    if scale:
        sentences.append("The categories form an ordered scale, on which only neighbours were merged.")
    if has_parents:
        sentences.append("Categories were merged only within their parent categories.")
    if alone:
        sentences.append(f"These categories were kept out of all merges: {listing(alone, 20)}.")
    return sentences


def _search(found: GroupingFindings) -> list[str]:
    scheme = found.scheme
    aim = "minimised the weighted cut of Villmann et al."
    if found.objective != "cut":
        aim = f"maximised {TITLES[found.objective]} of the grouped labels"
    if found.limits.balance:
        uneven = "sizes" if found.objective == "cut" else "shares of the ratings"
        aim += f", with a penalty of weight {found.limits.balance:g} on uneven {uneven}"
    kind = "evolutionary"
    if scheme.scale:
        kind = "exact" if found.is_exact else "heuristic"
    sentences = [
        f"We merged the {len(found.groups):,} categories into {size_limits(found)}, with skerry "
        f"{__version__} (seed {found.seed}), whose {kind} search "
        f"{aim.removesuffix('.')}.",
        *scheme_sentences(scheme.scale, scheme.alone, scheme.has_parents),
    ]
    if found.rules:
        sentences.append(
            f"Rules and preferences set beforehand: {len(found.rules):,}, of which "
            f"{len(found.rules) - len(found.unmet):,} were met."
        )
    if scheme.decides_most:
        sentences.append(
            "These constraints decided most of the grouping, and were treated as prior knowledge."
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
    if found.is_existing_flattered:
        sentences.append("The existing groups had been chosen on these data, so their figure is too high.")
    if found.difference:
        sentences.append(f"The difference from the existing groups was {found.difference}.")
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
