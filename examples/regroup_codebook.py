"""Regroup a codebook from a spreadsheet of ratings.

The ratings are synthetic: no patients or raters are behind them. They have the shape of the wishes in
Villmann et al., with 34 categories, 8 planted groups and 7,922 pairs. The script leaves its three files in
the current folder, so that you can go on with:

    skerry cluster ratings.xlsx --compare codebook.csv
"""

import csv
from pathlib import Path

from xlsxwriter import Workbook

from skerry.categories import cluster, synthetic

pairs, planted = synthetic()

with Workbook("ratings.xlsx") as workbook:
    sheet = workbook.add_worksheet("ratings")
    sheet.write_row(0, 0, ["Synthetic ratings: the best and the second-best category of each episode"])
    sheet.write_row(2, 0, ["patient", "first", "second"])
    for episode, pair in enumerate(pairs):
        sheet.write_row(3 + episode, 0, [f"P{episode % 60 + 1}", *pair])

# The old codebook has six categories in each other's places.
misplaced = ["W01", "W02", "W03", "W04", "W05", "W06"]
codebook = planted | {wrong: planted[right] for wrong, right in zip(misplaced, reversed(misplaced))}
with Path("codebook.csv").open("w", newline="") as file:
    csv.writer(file).writerows([("category", "group"), *codebook.items()])

result = cluster("ratings.xlsx", compare="codebook.csv", rng=1)
print(result)
result.save("new-codebook.xlsx")
