"""Files of every format still open, and no change to what is saved slips by."""

import dataclasses
import json
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import skerry
from skerry.checkpoints import upgrades
from skerry.checkpoints.files import load
from skerry.compiled.fields import FunctionField
from skerry.engine.archipelago import Archipelago
from skerry.engine.island import Island

FOLDER = Path(__file__).parent
GOLDEN = runpy.run_path(str(FOLDER / "golden.py"), run_name="golden")
kept_files = pytest.mark.parametrize(
    "kept", sorted(FOLDER.glob("format-*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def leaves(tree, prefix=""):
    if isinstance(tree, dict):
        for name, branch in tree.items():
            yield from leaves(branch, f"{prefix}{name}.")
    elif not isinstance(tree, list):
        yield prefix, np.ravel(tree)


@kept_files
def test_a_kept_file_makes_only_its_remaining_evaluations(kept, tmp_path):
    file, calls = shutil.copy(kept, tmp_path / "run"), GOLDEN["calls"]
    before = load(file)
    calls.clear()
    result = GOLDEN["SEARCHES"][kept.stem](checkpoint=file)
    assert result.nfev > before.header.nfev
    assert (result.violation, result.fun) <= tuple(
        before.record["witness"][name] for name in ("violation", "cost")
    )
    assert result.history.nfev[0].sum() <= before.header.nfev
    if kept.stem not in ("partition", "cluster"):
        assert len(calls) == 1 + result.nfev - before.header.nfev
        assert result.nfev == result.max_evals or "exhaustive" in kept.stem or "permutation" in kept.stem
        again = GOLDEN["SEARCHES"][kept.stem](checkpoint=file)
        assert (again.fun, again.nfev) == (result.fun, result.nfev)


@kept_files
def test_each_island_of_a_kept_file_is_restored_whole(kept, tmp_path, monkeypatch):
    file = shutil.copy(kept, tmp_path / "run")
    before = load(file)
    # so that it saves without a step
    monkeypatch.setattr(
        "skerry.runner.loop._Run._work", lambda run, _: setattr(run, "error", ZeroDivisionError())
    )
    with pytest.raises(ZeroDivisionError):
        GOLDEN["SEARCHES"][kept.stem](checkpoint=file)
    after = load(file)
    assert (after.source_format, after.header.nfev) == (2, before.header.nfev)
    for old, new in zip(map(upgrades.upgraded, before.islands), after.islands, strict=True):
        restored = dict(leaves(new.fields))
        saved = {name: values for name, values in leaves(old.fields) if name in restored}
        assert old.kind in (None, new.kind) and "population.genomes." in saved and len(saved) > 20
        assert [
            name
            for name, values in saved.items()
            if values.tobytes() != restored[name].astype(values.dtype).tobytes()
        ] == []


def test_an_exhaustive_file_of_format_1_tries_just_the_solutions_that_are_left(tmp_path):
    file, calls = shutil.copy(FOLDER / "format-1" / "auto-exhaustive.npz", tmp_path / "run"), GOLDEN["calls"]
    # The first of its table, in the order of format 1.
    tried = np.random.default_rng(0).permutation(1000)[: load(file).header.nfev]
    calls.clear()
    assert GOLDEN["SEARCHES"]["auto-exhaustive"](checkpoint=file).message == "tried every solution"
    assert sorted([*tried, *(int(x @ [100, 10, 1]) for x in calls[1:])]) == list(range(1000))


def test_a_run_keeps_its_islands_and_schedule_when_the_plan_changes(tmp_path, monkeypatch):
    def search(**options):
        return skerry.minimize(
            skerry.benchmarks.rastrigin, [(-4, 5)] * 3, method="cma", max_evals=3000, rng=1, **options
        )

    expected = search()
    search(checkpoint=tmp_path / "run", callback=lambda snapshot: snapshot.nfev > 500)
    plan = skerry.methods.Cma.plan
    monkeypatch.setattr(
        skerry.methods.Cma,
        "plan",
        lambda self, problem: dataclasses.replace(
            plan(skerry.methods.Cma(population=50, sigma=0.01), problem), per_epoch=77
        ),
    )
    assert search().history.best.tobytes() != expected.history.best.tobytes()
    assert search(checkpoint=tmp_path / "run").history.best.tobytes() == expected.history.best.tobytes()


def saved_fields(struct):
    """Those of each saved struct that it may hold, by class. Islands are pinned by themselves."""
    found, waiting = {}, [struct]
    while waiting:
        kind = waiting.pop()
        fields = {name: field for name, field in kind._fields.items() if not isinstance(field, FunctionField)}
        held = {
            name: getattr(getattr(field.type, "dtype", field.type), "struct", None)
            for name, field in fields.items()
        }
        found[kind.__name__] = " ".join(
            sorted(name for name in fields if not held[name] or held[name]._saved)
        )
        for inner in filter(None, held.values()):
            family = (
                []
                if inner is Island
                else [inner]
                if inner._saved and inner.__name__ == "Individuals"
                else kinds_of(inner)
            )
            waiting += [each for each in family if each._saved and each.__name__ not in found]
    return found


def kinds_of(base):
    own = [base] if base.__module__.startswith("skerry.") else []
    return own + [kind for subclass in base.__subclasses__() for kind in kinds_of(subclass)]


def test_a_change_to_saved_fields_needs_a_new_version():
    """After raising the version, run this with PIN=1 to write fields.json again."""
    for path in Path(skerry.__file__).parent.glob("*/**/*.py"):
        if (
            "(Struct" in path.read_text("utf-8")
            or "Island)" in path.read_text("utf-8")
            or "Operators" in path.read_text("utf-8")
        ):
            name = ".".join(path.relative_to(Path(skerry.__file__).parents[1]).with_suffix("").parts)
            __import__(name.removesuffix(".__init__"))
    base = saved_fields(Island)
    present = {"engine": [upgrades.ENGINE_VERSION, saved_fields(Archipelago) | base]}
    for kind in kinds_of(Island)[1:]:
        present[kind.__name__] = [
            kind.version,
            {name: text for name, text in saved_fields(kind).items() if name not in base},
        ]
    pinned = json.loads((FOLDER / "fields.json").read_text())
    assert [
        name
        for name, (version, fields) in pinned.items()
        if present.get(name, [0])[0] == version and present[name][1] != fields
    ] == []
    if os.environ.get("PIN"):
        (FOLDER / "fields.json").write_text(json.dumps(pinned := present, indent=1, sort_keys=True) + "\n")
    assert present == pinned
