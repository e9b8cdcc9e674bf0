"""Read public files of ratings as they were published, and check the figures against pandas and krippendorff.

    python benchmarks/published_ratings.py FOLDER

The folder holds the files under the names below; any that it lacks is skipped. Each is read with no options.
Where skerry asks, the answer is one of those that it offers, and the table says which.
"""

import json
import sys
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd

from skerry.categories import cluster, read_pairs
from skerry.tables.unclear import UnclearInputError


def table(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def by_rating(rows, items, label, rater=None, missing=()):
    """Counts by item and category. Of a rater's rows for one item, the last one counts."""
    rows = rows[~rows[label].isin(["", *missing])]
    # The manual says that names of items are matched whatever their letter case and spacing.
    rows = rows.assign(**rows[items].map(lambda name: " ".join(str(name).casefold().split())))
    rows = rows.drop_duplicates([*items, rater], keep="last") if rater else rows
    return rows.groupby(items)[label].value_counts().unstack(fill_value=0)


def by_column(labels):
    return by_rating(labels.melt(ignore_index=False).reset_index(names="row"), ["row"], "value")


def convabuse(path):
    rows = table(path)
    ticks = rows.filter(like="is_abuse").astype(int)
    rows = rows.assign(label=ticks.idxmax(axis=1))[ticks.sum(axis=1) == 1]
    items = ["conv_id", "prev_agent", "prev_user", "agent", "user"]
    return by_rating(rows, items, "label", "annotator_id")


def crowdtruth(path):
    """A worker may tick several relations. Only the pairs are checked, as krippendorff takes one label."""
    rows = table(path)
    sizes = rows.assign(size=rows.relations.str.split().map(len)).groupby("_unit_id")["size"]
    return int((sizes.sum() ** 2 - sizes.agg(lambda size: size @ size)).sum() // 2)


# By file: where it was published, the options to look for in skerry's offers, and our own count.
FILES = {
    "annomi.csv": (
        "uccollab/AnnoMI AnnoMI-full.csv",
        {"columns": ["main_therapist_behaviour"], "missing": ["n/a"]},
        lambda path: by_rating(
            table(path),
            ["transcript_id", "utterance_id"],
            "main_therapist_behaviour",
            "annotator_id",
            ["n/a"],
        ),
    ),
    "adult.txt": (
        "ipeirotis/Get-Another-Label data/AdultContent2/labels.txt",
        {"repeats": "last"},
        lambda path: by_rating(table(path, sep="\t", names=["who", "url", "label"]), ["url"], "label", "who"),
    ),
    "anxiety.csv": ("jasp-stats/jaspReliability anxietyRatings.csv", {}, lambda path: by_column(table(path))),
    "convabuse.csv": ("amandacurry/convabuse ConvAbuseEMNLPfull.csv", {"repeats": "last"}, convabuse),
    "cremad.csv": (
        "CheyneyComputerScience/CREMA-D tabulatedVotes.csv",
        {},
        lambda path: pd.read_csv(path)[list("ADFHNS")],
    ),
    "davidson.csv": (
        "t-davidson/hate-speech-and-offensive-language labeled_data.csv",
        {},
        lambda path: pd.read_csv(path)[["hate_speech", "offensive_language", "neither"]],
    ),
    "discogem.tsv": (
        "merelscholman/DiscoGeM wikipedia_qa_nonwide.tsv",
        {"repeats": "last"},
        lambda path: by_rating(table(path, sep="\t"), ["instance_id"], "level-3", "prolific_id"),
    ),
    "dogs.csv": (
        "zhydhkcws/crowd_truth_infer s4_Dog data/answer.csv",
        {},
        lambda path: by_rating(table(path), ["question"], "answer", "worker"),
    ),
    "emobank.csv": (
        "JULIELab/EmoBank individual_reader_ratings.csv",
        {},
        lambda path: by_rating(table(path), ["id"], "V"),
    ),
    "ferplus.csv": ("microsoft/FERPlus fer2013new.csv", {}, lambda path: pd.read_csv(path).iloc[:, 2:]),
    "ferplus_test.csv": (
        "microsoft/FERPlus FER2013Test/label.csv",
        {},
        lambda path: pd.read_csv(path, header=None).iloc[:, 2:],
    ),
    "fleiss.csv": ("jasp-stats/jaspReliability Fleiss1971.csv", {}, lambda path: by_column(table(path))),
    "jsick.tsv": (
        "verypluming/JSICK jsick-all-annotations.tsv",
        {},
        lambda path: by_column(table(path, sep="\t", quoting=3).filter(regex=r"label_Ja\d")),
    ),
    "mace_wsd.csv": ("dirkhovy/MACE wsd.csv", {}, lambda path: by_column(table(path, header=None))),
    "medevac.csv": (
        "briceOO7/medevac-interrater survey_results.csv",
        {},
        lambda path: by_column(table(path).filter(regex=r"^Question \d").T),
    ),
    "news_mturk.json": (
        "cleanlab/label-errors 20news_mturk.json",
        {},
        lambda path: pd.DataFrame(record["mturk"] for record in json.loads(path.read_bytes())),
    ),
    "relex.csv": ("CrowdTruth/CrowdTruth-core relex-multiple-choice.csv", {"missing": ""}, crowdtruth),
    "wsd.csv": (
        "CrowdTruth/CrowdTruth-core wsd.standardized.csv",
        {},
        lambda path: by_rating(table(path, sep="\t"), ["orig_id"], "response", "!amt_worker_ids"),
    ),
}


def read_with_answers(path, wanted):
    """The pairs, and the place of each offer that was taken: the wanted one, or else the first."""
    options, places = {}, []
    while True:
        try:
            return read_pairs(path, **options), places
        except UnclearInputError as question:
            offers = [offer for _, offer in question.choices]
            matches = [any(offer.get(name) == value for name, value in wanted.items()) for offer in offers]
            places.append(int(np.argmax(matches)) + 1)
            options |= offers[places[-1] - 1]


def own_figures(counts):
    """The pairs and alpha."""
    if isinstance(counts, int):
        return counts, None
    raters = counts.to_numpy().sum(axis=1)
    alpha = krippendorff.alpha(value_counts=counts.to_numpy(), level_of_measurement="nominal")
    return int(raters @ (raters - 1)) // 2, alpha


def main(folder):
    print("| File | Offers taken | Pairs | By pandas | Alpha | By krippendorff |\n" + "|---" * 6 + "|")
    wrong = 0
    for name, (origin, wanted, count) in FILES.items():
        if not (folder / name).exists():
            continue
        pairs, places = read_with_answers(folder / name, wanted)
        alpha = cluster(pairs, adopt={label: n for n, label in enumerate(pairs.labels)}).alpha
        own_pairs, own_alpha = own_figures(count(folder / name))
        wrong += own_pairs != pairs.total or (own_alpha is not None and abs(alpha - own_alpha) > 1e-9)
        answers, shown = (
            ", ".join(map(str, places)) or "none",
            "" if own_alpha is None else f"{own_alpha:.4f}",
        )
        print(
            f"| {origin} | {answers} | {pairs.total:,} | {own_pairs:,} | {alpha:.4f} | {shown} |", flush=True
        )
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
