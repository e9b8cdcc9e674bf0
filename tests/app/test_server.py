"""The guards, the saved work, and what is held out, through the requests that the page makes."""

import contextlib
import http.client
import re
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.metrics import cohen_kappa_score

from skerry.categories import cluster


@pytest.fixture
def server(serve, ratings, tmp_path):
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    return serve("ratings.csv")


def test_the_guards(server, tmp_path):
    sockets = [one for one in psutil.net_connections() if one.pid == server.process.pid]
    assert {one.laddr for one in sockets if one.status == "LISTEN"} == {("127.0.0.1", server.port)}
    assert server.send("")[0] == server.send("main.js")[0] == 200
    own = {"Origin": f"http://127.0.0.1:{server.port}"}
    assert server.send("api/state", b"{}", own)[0] == 200
    for path in ("/", "/main.js", "/api/state", "/wrong-key/", "/wrong-key/api/state"):
        assert server.send(path)[0] == server.send(path, b"{}")[0] == 403
    for headers in (
        {"Host": f"elsewhere.example:{server.port}"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
    ):
        assert server.send("api/state", b"{}", headers)[0] == 403

    # A request that names a file reaches none.
    (tmp_path / "private.csv").write_text("first,second\na,b\n")
    for path in ("private.csv", "..%2Fserver.py", "%2E%2E/work.py"):
        assert server.send(path)[0] == 404
    assert server.post("open_work", name=str(tmp_path / "ratings.skerry"))[0] == 400
    assert server.post("download", name="../private.csv")[0] == 400
    assert server.post("options", options={"compare": "private.csv"})[0] == 400
    state = server.upload("../private.csv", b"first,second\nx,y\n")
    assert (state["files"], state["study"]["labels"]) == (["private.csv"], ["x", "y"])
    assert (tmp_path / "private.csv").read_text() == "first,second\na,b\n"

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"Content-Length": str(2**28), "Content-Type": "multipart/form-data; boundary=x"}
        connection.request("POST", "/" + server.address.split("/", 3)[3] + "api/files", headers=headers)
        response = connection.getresponse()
        assert response.status == 413 and b"200 MB" in response.read()


def test_wrong_requests_get_plain_words_and_change_nothing(server):
    assert b"no groups yet" in server.post("finish")[1]
    board = server.ask("start", source="separate")
    for body in ({"category": -1, "group": 0}, {"category": 0, "group": 9}, {"category": "0", "group": 1}):
        assert server.post("edit", action="move", revision=board["revision"], **body)[0] == 400
    assert server.post("edit", action="add", revision=board["revision"] - 1)[0] == 409
    assert b"would be read as" in server.post("edit", action="rename", group=0, name="n/a", revision=1)[1]
    assert b"no item has two raters" in server.post("leave_out", raters=["Anna", "Ben"])[1]
    assert server.ask("board") == board
    cause = server.upload("paper.pdf", bytes(range(256)))["question"]["cause"]
    assert "neither a spreadsheet nor text" in cause and "--" not in cause


def test_what_is_set_aside_is_whole_patients_and_never_shown(serve, ratings, tmp_path):
    wide = ratings.pivot(index="item", columns="rater", values="label")[["Anna", "Ben"]].reset_index(
        drop=True
    )
    wide.insert(0, "patient", [f"P{row % 40}" for row in range(400)])
    wide.to_csv(tmp_path / "wide.csv", index=False)
    server = serve("wide.csv")
    labels = server.ask("state")["study"]["labels"]
    items = [server.ask("items", first=a, second=b) for a in range(9) for b in range(a, 9)]
    patients = {item["name"].split()[0] for cell in items for item in cell["items"]}
    is_shown = wide.patient.isin(patients)
    assert len(patients) == 30 and sum(cell["count"] for cell in items) == 300 == is_shown.sum()

    server.ask("start", source="separate")
    previews = server.ask("preview", category=labels.index("worry"))
    board = server.edit("move", category=labels.index("worry"), group=labels.index("fear"))
    merged = wide.replace({"worry": "fear"})
    assert board["value"] == pytest.approx(cohen_kappa_score(merged.Anna[is_shown], merged.Ben[is_shown]))
    assert board["value"] == pytest.approx(previews["values"][labels.index("fear")])
    assert board["look"] is None and server.ask("finish")["methods"] == ""
    look = server.ask("look")["look"]["figure"]["value"]
    assert look == pytest.approx(cohen_kappa_score(merged.Anna[~is_shown], merged.Ben[~is_shown]))

    server.edit("undo")
    server.ask("look")
    server.edit("redo")
    methods = server.ask("finish")["methods"]
    assert "a random quarter of the clusters" in methods and "held-out data twice" in methods
    assert "may be somewhat too high" in methods and "had been seen" not in methods
    server.ask("options", options={"item": ""})
    server.ask("look")
    assert "some of those set aside had been seen" in server.ask("finish")["methods"]


def test_each_preview_is_what_the_move_does_to_alpha(server):
    server.ask("start", source="separate")
    for category, group in np.random.default_rng(0).integers(9, size=(15, 2)).tolist():
        preview = server.ask("preview", category=category)
        board = server.edit("move", category=category, group=group)
        assert board["value"] == pytest.approx(preview["values"][group])


def test_with_several_labels_the_figures_are_those_of_the_recoded_ratings(serve, tmp_path):
    rng = np.random.default_rng(0)
    cells = [
        ["; ".join(rng.choice(list("abcdef"), size, replace=False)) for size in row]
        for row in rng.integers(1, 5, (50, 2))
    ]
    pd.DataFrame(cells, columns=["rater 1", "rater 2"]).to_csv(tmp_path / "several.csv", index=False)
    server = serve("several.csv")
    server.ask("start", source="separate")
    for category, group in ((1, 0), (2, 0), (4, 3), (2, 2)):
        preview = server.ask("preview", category=category)
        board = server.edit("move", category=category, group=group)
        assert board["value"] == pytest.approx(preview["values"][group])
        assert board["groups"][group]["share"] == pytest.approx(preview["shares"][group])
    assert board["groups"][0]["share"] == pytest.approx(preview["shares"][0])
    board = server.edit("move", category=2, group=0)
    (tmp_path / "recoded.csv").write_bytes(server.post("download", name="recoded.csv")[1])
    recoded = cluster(tmp_path / "recoded.csv", adopt={label: label for label in "adf"})
    assert board["value"] == pytest.approx(recoded.alpha)
    by_members = [group["value"] for group in board["groups"] if group["members"]]
    assert by_members == pytest.approx([recoded.by_group[label].beyond_chance for label in "adf"])
    assert all(group["value"] is None for group in board["groups"] if not group["members"])
    assert f"{recoded.agreement.alpha} for the new groups" in server.ask("finish")["methods"]


def test_new_files_never_replace_work(server, serve, tmp_path, command):
    server.ask("start", source="separate")
    server.edit("rename", group=0, name="mine")
    assert "in use" in command("app", tmp_path / "ratings.skerry", "--no-browser").stderr
    assert server.upload("other.csv", b"first,second\nx,y\n")["other_works"] == ["ratings.skerry"]
    server.ask("open_work", name="ratings.skerry")
    assert server.ask("board")["groups"][0]["name"] == "mine"
    assert "in use" in command("app", tmp_path / "ratings.skerry", "--no-browser").stderr
    server.kill()
    again = serve("ratings.csv")
    assert again.ask("board")["groups"][0]["name"] == "mine"
    again.kill()
    pd.read_csv(tmp_path / "ratings.csv")[:300].to_csv(tmp_path / "ratings.csv", index=False)
    assert serve("ratings.csv").ask("state")["saved_in"].endswith("ratings-2.skerry")


def test_work_of_format_1_opens_whole(serve, tmp_path):
    server = serve()
    state = server.upload("saved.skerry", Path(__file__).with_name("format-1.skerry").read_bytes())
    assert (state["files"], state["codebook"], state["options"]) == (
        ["odd_rater.csv"],
        ["old.csv"],
        {"case": "keep"},
    )
    board, labels = server.ask("board"), state["study"]["labels"]
    groups = {group["name"]: sorted(labels[one] for one in group["members"]) for group in board["groups"]}
    assert groups["Glad"] == ["joy", "pride", "shame"] and [labels[one] for one in board["pinned"]] == ["joy"]
    assert [result["k"] for result in server.ask("progress")["results"]] == [3, 4]
    # The same items are held out as when it was saved.
    assert board["value"] == pytest.approx(0.8185176, abs=1e-6) and board["look"] is not None
    methods = server.ask("finish")["methods"]
    assert re.search("left out 1 of the 3 raters.*by hand once.*held-out data once", methods)
    assert server.edit("undo")["redo"].startswith("rename")


def test_what_is_no_saved_work_is_refused(command, tmp_path):
    pytest.importorskip("flask")
    newer, other = (
        shutil.copy(Path(__file__).with_name("format-1.skerry"), tmp_path),
        tmp_path / "other.skerry",
    )
    with contextlib.closing(sqlite3.connect(newer)) as database:
        database.execute("PRAGMA user_version = 99")
    other.write_text("some other program's file")
    for path, words in (
        (newer, "a newer skerry"),
        (other, "cannot be opened"),
        (tmp_path / "x.skerry", "No such file"),
    ):
        stop = command("app", path, "--no-browser")
        assert stop.returncode == 2 and words in stop.stderr
    assert other.read_text() == "some other program's file" and not (tmp_path / "x.skerry").exists()


def test_groups_chosen_on_all_the_ratings_are_told_of_after_their_file_is_removed(server, tmp_path):
    cluster(tmp_path / "ratings.csv", 3, folds=0, rng=0, effort=0.1).save(tmp_path / "saved.csv")
    server.ask("start", source="separate")
    assert server.ask("finish")["leaks"] == []
    server.upload("saved.csv", (tmp_path / "saved.csv").read_bytes(), "codebook")
    server.ask("start", source="existing")
    assert server.ask("codebook")["codebook"] == []
    server.ask("look")
    finish = server.ask("finish")
    assert "including the part set aside" in finish["methods"] and len(finish["leaks"]) == 1
