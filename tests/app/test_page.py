"""The whole job, in Chromium."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def drop(page, name, content):
    files = page.evaluate_handle(
        """([name, content]) => {
            const dropped = new DataTransfer();
            dropped.items.add(new File([content], name));
            return dropped;
        }""",
        [name, content],
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": files})


def chip(page, label):
    return page.locator(".chip").filter(has=page.get_by_text(label, exact=True))


def group_of(page, label):
    return page.locator(".group").filter(has=chip(page, label))


def expect_together(page, label, other, are_together=True):
    expect(group_of(page, label).get_by_text(other, exact=True)).to_have_count(int(are_together))


def live_figure(page):
    return page.locator(".toolbar .figure b").first


def save(page, name, folder):
    with page.expect_download() as download:
        press(page, name)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_from_a_dropped_file_to_a_finished_codebook(serve, page, ratings, tmp_path, command, monkeypatch):
    server = serve()
    page.goto(server.address)
    drop(page, "my ratings.csv", ratings.to_csv(index=False))
    expect(page.locator(".figures")).to_have_text(re.compile(r"400items3raters9categories1,200pairs"))
    expect(page.locator(".item")).to_contain_text("Text <i>number</i>")
    expect(page.get_by_role("button", name="Search")).to_be_disabled()

    press(page, "Looks right")
    expect(page.locator(".heading")).to_contain_text("300 items, 3 raters")
    page.locator(".heat").get_by_role("button", name=re.compile("^anger and annoyance")).click()
    first = page.locator("dialog .item").first
    number = re.search(r"Item: u(\d+)", first.inner_text())[1]
    assert {"anger", "annoyance"} <= set(ratings.label[ratings.item == f"u{number}"])
    expect(first.locator("blockquote")).to_have_text(f"Text <i>number</i> {number}")
    page.keyboard.press("Escape")
    expect(page.locator(".notice")).to_contain_text("confuses 'pride' with 'scorn'")
    press(page, "Leave Cleo out")
    expect(page.locator(".heading")).to_contain_text("300 items, 2 raters")

    press(page, "Next: find groups")
    page.get_by_label("Most groups").fill("3")
    page.locator("form").get_by_role("button", name="Search").click()
    expect(page.locator(".result h2")).to_have_text([re.compile("^2 groups"), re.compile("^3 groups")])
    press(page, "Edit these 3 groups")
    expect_together(page, "fear", "<b id=planted>")
    assert page.locator("#planted, main i:text('number')").count() == 0
    expect(page.locator(".toolbar")).to_contain_text("kappa on the ratings you are editing")
    found = live_figure(page).inner_text()

    # The preview of a move is what the move then does.
    chip(page, "scorn").click()
    target = group_of(page, "fear").locator(".move")
    expect(target).to_contain_text("share")
    change, share = re.search(r"kappa \N{MINUS SIGN}(\S+), .* (\S+%)$", target.inner_text()).groups()
    target.click()
    expect_together(page, "fear", "scorn")
    expect(group_of(page, "fear").locator(".line")).to_contain_text(f"{share} of ratings")
    assert float(live_figure(page).inner_text()) == pytest.approx(float(found) - float(change), abs=0.0015)
    press(page, "Undo")
    expect(live_figure(page)).to_have_text(found)

    chip(page, "worry").drag_to(group_of(page, "joy"))
    expect_together(page, "joy", "worry")
    press(page, "Show held-out kappa")
    expect(page.locator(".toolbar")).to_contain_text("held-out kappa,")

    # By keys alone: pick up, go to the next group, put down; then pin.
    chip(page, "scorn").focus()
    for key in ("Enter", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect_together(page, "anger", "scorn", are_together=False)
    expect(page.locator(".toolbar")).to_contain_text("You have looked 1 time")
    for label in ("worry", "joy"):
        chip(page, label).press("p")
        expect(chip(page, label)).to_contain_text("pinned")
    group_of(page, "joy").get_by_label("Name of the group").fill("=glad <b id=planted>")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Undo")).to_have_attribute("title", re.compile("rename"))
    press(page, "Search again around pins")
    expect(page.locator(".status")).to_contain_text("The search moved")
    expect_together(page, "anger", "scorn")
    expect_together(page, "joy", "worry")
    expect(group_of(page, "joy").get_by_label("Name of the group")).to_have_value("=glad <b id=planted>")

    # Nothing is lost with the server, not even what can be undone.
    edited = live_figure(page).inner_text()
    server.kill()
    press(page, "Add a group")
    expect(page.get_by_role("alert")).to_contain_text("Your work is saved")
    page.goto(serve().address)
    expect(live_figure(page)).to_have_text(edited)
    page.keyboard.press("Control+z")
    expect_together(page, "anger", "scorn", are_together=False)
    press(page, "Redo")
    expect(live_figure(page)).to_have_text(edited)

    press(page, "Next: finish")
    report = save(page, "Report", tmp_path).read_text("utf-8")
    methods = page.locator(".methods").inner_text()
    for words in (
        "set aside a random quarter of the items (100 items)",
        "by hand 3 times",
        "pinned categories once",
    ):
        assert words in methods and words in report
    assert re.search(
        r"We looked at kappa on the held-out data (once|twice): it was \S+ after 2 edits", methods
    )
    assert "held-out kappa is" in report and "<b id=planted>" not in report
    codebook = dict(pd.read_excel(save(page, "Codebook for Excel", tmp_path)).to_numpy()[:, :2])
    assert codebook["joy"] == codebook["worry"] == "=glad <b id=planted>" and len(set(codebook.values())) == 3
    recoded = pd.read_excel(save(page, "Ratings for Excel", tmp_path))
    assert list(recoded.label) == list(ratings.label[ratings.rater != "Cleo"].map(codebook))

    monkeypatch.chdir(tmp_path)
    ratings.to_csv("my ratings.csv", index=False)
    repeated = json.loads(command(*shlex.split(page.locator("pre").inner_text())[1:], "--json").stdout)
    assert repeated["groups"] == codebook and f"{repeated['kappa']:.3f} (" in methods
    assert "on the ratings that chose them" in repeated["verdict"]


def test_questions_roles_by_hand_and_existing_groups(serve, page, ratings, tmp_path):
    table = ratings[:90].set_axis(["clip", "who", "what", "text"], axis=1)
    table.loc[0, "what"] = "NA"
    table.to_csv(tmp_path / "odd.csv", index=False)
    page.goto(serve("odd.csv").address)
    expect(page.locator(".choice").first).to_contain_text("30 items, 3 raters")
    page.get_by_label("Role of clip").select_option("Names the item")
    press(page, "Read with these roles")
    expect(page.get_by_role("alert")).to_contain_text("Say where the ratings are")
    page.get_by_label("Role of who").select_option("Names the rater")
    page.get_by_label("Role of what").select_option("A rater's label")
    press(page, "Read with these roles")
    expect(page.locator(".question")).to_contain_text("'NA' may mean 'not rated'")
    press(page, "The rater gave no label there")
    expect(page.locator(".figures")).to_contain_text("88pairs")
    expect(page.locator("main")).to_contain_text("too few ratings to set any aside")

    groups = "".join(f"{label},{'ab'[n % 2]} side\n" for n, label in enumerate(sorted(set(ratings.label))))
    file = {"name": "old.csv", "mimeType": "text/csv", "buffer": f"category,group\n{groups}".encode()}
    page.set_input_files("input[name=codebook]", file)
    expect(page.locator(".codebook")).to_contain_text("old.csv, with 2 groups")
    press(page, "Looks right")
    press(page, "Next: find groups")
    press(page, "your existing groups")
    name = page.get_by_label("Name of the group").first
    name.fill("B Side")
    name.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Another group is called 'B Side' already")
    expect(name).to_have_value("a side")
    press(page, "Next: finish")
    expect(page.locator(".methods")).to_contain_text(
        "We started from the existing groups, and moved no category"
    )
    expect(page.locator("pre")).to_contain_text(
        "--columns what --item clip --rater who --missing NA --compare old.csv"
    )


def test_an_ordered_scale(serve, page, tmp_path):
    rows = [(first, second, 40 - 30 * abs(first - second)) for first in range(1, 8) for second in range(1, 8)]
    table = pd.DataFrame([row for row in rows if row[2] > 0], columns=["first", "second", "count"])
    table.to_csv(tmp_path / "scale.csv", index=False)
    page.goto(serve("scale.csv").address)
    press(page, "Looks right")
    press(page, "Next: find groups")
    page.get_by_label("Most groups").fill("2")
    page.get_by_text("Is there anything that must not be merged?").click()
    page.get_by_label("The categories are an ordered scale").check()
    page.locator("form").get_by_role("button", name="Search").click()
    press(page, "Edit these 2 groups")
    press(page, "Next: finish")
    press(page, "Show held-out kappa")
    expect(page.locator(".methods")).to_contain_text("only neighbours were merged")
    expect(page.locator(".methods")).to_contain_text("Ordinal alpha")
    expect(page.locator("pre")).to_contain_text("--ordered 1 2 3 4 5 6 7")


def test_a_search_can_be_stopped_and_an_alternative_chosen(serve, page, tmp_path):
    """Pairs of pure noise have many near-equal groupings, and twelve searches of them go on for long."""
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).poisson(3, (200, 200)))
    page.goto(serve("noise.npy").address)
    press(page, "Looks right")
    press(page, "Next: find groups")
    page.get_by_label("Fewest groups").fill("2")
    page.get_by_label("Most groups").fill("13")
    page.locator("form").get_by_role("button", name="Search").click()
    expect(page.locator(".progress")).to_contain_text(re.compile(r"(Searching for|Checking) \d+ groups"))
    press(page, "Stop")
    expect(page.locator(".progress")).to_be_hidden()
    assert page.locator(".result").count() < 12
    page.get_by_label("Most groups").fill("2")
    with page.expect_response("**/api/search"):
        page.locator("form").get_by_role("button", name="Search").click()
    expect(page.locator(".result")).to_contain_text("cross-validated kappa")
    alternative = page.locator(".result").first.locator(".alternative").nth(1)
    label, group = re.match(r"(\d+) to (Group \d)", alternative.inner_text()).groups()
    alternative.click()
    press(page, "Edit these 2 groups")
    expect(group_of(page, label).get_by_label("Name of the group")).to_have_value(group)


def test_a_typed_name_is_saved_on_leaving_and_a_stale_tab_moves_nothing(serve, page, ratings, tmp_path):
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    server = serve("ratings.csv")
    server.ask("start", source="separate")
    page.goto(server.address)
    page.get_by_label("Name of the group").first.fill("typed")
    page.goto(server.address + "icon.svg")
    page.wait_for_function(
        """async () => {
            while (true) {
                const board = await (await fetch("api/board", {method: "POST"})).json();
                if (board.groups[0].name === "typed") return true;
            }
        }"""
    )

    page.goto(server.address)
    chip(page, "fear").click()
    expect(group_of(page, "joy").locator(".move")).to_contain_text("share")
    server.ask("options", options={"missing": ["anger"]})  # Another tab renumbers the categories.
    board = server.ask("board")
    group_of(page, "joy").locator(".move").click()
    expect(page.locator("#problem")).to_contain_text("Load this page again")
    assert server.ask("board") == board
