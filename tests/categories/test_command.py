import collections
import csv
import json
import runpy
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from skerry.categories import synthetic

ODD = ["=SUM(A1)", "0117", "345.10", "Na+", "-x", "@home", "'=quoted", "a;=1+1", "{=A1}", "Ärger, Wut"]


@pytest.fixture
def odd_pairs(write):
    rows, planted = synthetic(len(ODD), 3, 500, within=0.8)
    names = dict(zip(planted, ODD))
    return write([("first", "second"), *((names[first], names[second]) for first, second in rows)])


@pytest.mark.parametrize("name", ["groups.csv", "groups.tsv", "groups.xlsx", "groups.json"])
def test_the_groups_file_reads_back_and_stays_text(command, odd_pairs, tmp_path, name):
    path = tmp_path / name
    first = json.loads(command("cluster", odd_pairs, "-k", 3, "--sizes", "3:4", "--json", "-o", path).stdout)
    assert sorted(first["groups"]) == sorted(ODD)
    existing = json.loads(command("cluster", odd_pairs, "--compare", path, "--json").stdout)["existing"]
    assert existing["groups"] == {label: str(group) for label, group in first["groups"].items()}
    for key in ("cut", "kappa", "kappa_se", "misclassified"):
        assert existing[key] == pytest.approx(first[key])
    if path.suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}
    elif path.suffix != ".json":
        rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter="\t" if "tsv" in name else ",")
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


def test_rules_from_options_and_a_file(command, odd_pairs, write):
    rules = write("Rule;First;Second;Weight\nTogether;Na+;@home;\napart;Na+;@home;0,5\n", "rules.csv")
    options = "--rules", rules, "--apart", "Na+", "0117", "345.10", "--together", "0117", "=SUM(A1)"
    result = json.loads(command("cluster", odd_pairs, "-k", 3, "--json", *options).stdout)
    groups = result["groups"]
    assert len({groups[name] for name in ("Na+", "0117", "345.10")}) == 3
    assert (groups["Na+"], groups["0117"]) == (groups["@home"], groups["=SUM(A1)"])
    assert result["unmet"] == ["apart: 'Na+', '@home' (weight 0.5)"]
    clash = command("cluster", odd_pairs, "-k", 3, *options, "--together", "@home", "0117")
    assert clash.returncode == 2
    assert clash.stderr.count("together:") == 2 and "apart: 'Na+', '0117'" in clash.stderr


def test_the_table_shows_the_range_the_groups_and_skipped_rows(command, odd_pairs):
    odd_pairs.write_bytes(odd_pairs.read_bytes() + b"Na+,\n,Na+\n")
    shown = command("cluster", odd_pairs, "-k", "2:4", "--prove", "--seed", 1).stdout
    for part in (
        "Cross-validated kappa is",
        "shown below",
        "10 of 10 folds",
        "Skipped 2 rows",
        "Proved optimal",
        *ODD,
    ):
        assert part in shown


def test_an_input_is_never_overwritten(command, odd_pairs):
    before = odd_pairs.read_bytes()
    assert command("cluster", odd_pairs, "-k", 3, "-o", odd_pairs).returncode == 2
    assert odd_pairs.read_bytes() == before


def test_a_small_job_imports_neither_pandas_nor_scipys_solvers(odd_pairs):
    script = (
        "import sys; from skerry.cli import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, "cluster", odd_pairs, "-k", "3"], capture_output=True, check=True
    )
    modules = set(run.stderr.decode().split())
    assert "skerry.categories" in modules
    assert not modules & {"pandas", "scipy.optimize", "scipy.sparse", "scipy.stats"}


def test_the_example_recovers_the_planted_groups(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(Path(__file__).parents[2] / "examples/regroup_codebook.py")
    result = names["result"]
    assert {name: result.successors[group] for name, group in result.groups.items()} == names["planted"]
    assert result.validation.by_item
    assert "more reliable than the existing one" in " ".join(capsys.readouterr().out.split())
    assert (tmp_path / "new-codebook.xlsx").exists()


def test_the_ungrouped_figure_and_the_shares_are_always_given(command, write):
    rows, planted = synthetic(12, 3, 500, within=0.8)
    words = "cluster", write(rows), "--compare", write(planted.items(), "old.csv"), "--objective", "kappa"
    result = json.loads(command(*words, "--json").stdout)
    assert result["ungrouped"].keys() == result["existing"].keys() <= result.keys()
    assert (result["ungrouped"]["k"], result["objective"]) == (12, "kappa")
    uses = collections.Counter(result["groups"][label] for row in rows for label in row)
    assert result["shares"] == pytest.approx([uses[group] / 1000 for group in (1, 2, 3)])
    shown = " ".join(command(*words).stdout.split())
    assert f"Without groups, kappa is {result['ungrouped']['kappa']:.3f}" in shown
    assert all(f"{share:.1%}" in shown for share in result["shares"]) and f"{result['alpha']:.3f}" in shown
