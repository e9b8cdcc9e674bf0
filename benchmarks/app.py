"""Time a move on the page in Chromium, or take the manual's picture of the page.

    python benchmarks/app.py
    python benchmarks/app.py --picture docs/app.png

A move is timed from the click until the browser has laid out the new groups, with the change on the disk.
All the ratings are synthetic.
"""

import argparse
import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import sync_playwright

from skerry.categories import synthetic

COUNT = 60  # moves
FEELINGS = {
    "Hostile": ["anger", "annoyance", "contempt", "disgust", "envy"],
    "Afraid": ["fear", "worry", "nervousness", "panic"],
    "Low": ["sadness", "grief", "disappointment", "loneliness", "regret"],
    "Glad": ["joy", "amusement", "excitement", "pride", "relief"],
    "Warm": ["love", "gratitude", "admiration", "caring"],
    "Unsure": ["surprise", "confusion", "curiosity"],
    "Ashamed": ["shame", "guilt", "embarrassment"],
    "Hopeful": ["hope", "optimism", "longing"],
}
# It runs in the page, and returns the milliseconds of each preview and of each move.
MOVES = """async (count) => {
    const untilShown = (act, isShown) => new Promise((resolve) => {
        const start = performance.now();
        const watcher = new MutationObserver(() => {
            if (!isShown()) return;
            watcher.disconnect();
            document.body.getBoundingClientRect();
            resolve(performance.now() - start);
        });
        watcher.observe(document.querySelector(".groups"), { childList: true, subtree: true });
        act();
    });
    const times = [];
    for (let move = 0; move < count; move++) {
        const chips = document.querySelectorAll(".chip");
        const chip = chips[(move * 37) % chips.length], home = chip.closest(".group");
        const preview = await untilShown(() => chip.click(), () => document.querySelector(".move:enabled b"));
        const targets = document.querySelectorAll(".move:enabled");
        const target = targets[move % targets.length];
        await new Promise((resolve) => setTimeout(resolve, 100));
        times.push([preview, await untilShown(() => target.click(), () => !home.contains(chip))]);
        await new Promise((resolve) => setTimeout(resolve, 100));
    }
    return times;
}"""


@contextlib.contextmanager
def editing(ratings, k, groups=None, scale=1):
    """The page at the step "Edit", with the `groups` if they are given, or else after a search for k."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        ratings.to_csv(Path(folder, "ratings.csv"), index=False)
        argv = [sys.executable, "-m", "skerry", "app", "ratings.csv", "--no-browser"]
        with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 800}, device_scale_factor=scale)
                page.set_default_timeout(600_000)
                page.goto(re.search(r"http\S+", server.stdout.readline())[0])
                if groups:
                    codebook = Path(folder, "codebook.csv")
                    pd.Series(groups, name="group").rename_axis("category").to_csv(codebook)
                    page.set_input_files("input[name=codebook]", codebook)
                    page.get_by_text("codebook.csv").wait_for()
                page.get_by_text("Looks right").click()
                page.get_by_text("Next: find groups").click()
                if groups:
                    page.get_by_role("button", name="your existing groups").click()
                else:
                    for name in ("Fewest groups", "Most groups"):
                        page.get_by_label(name).fill(str(k))
                    page.locator("form button.primary").click()
                    page.locator(".result button.primary").click()
                page.locator(".chip").first.wait_for()
                yield page, psutil.Process(server.pid)
            finally:
                server.terminate()


def processor_seconds(session, server):
    """So far, of the server, of the page's main thread, and of its whole process, which also draws."""
    metrics = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
    return np.array([sum(server.cpu_times()[:2]), metrics["ThreadTime"], metrics["ProcessTime"]])


def time_moves():
    print("| Categories | Groups | Pairs | Preview, median | Move, median | Move, 95th percentile ", end="")
    print("| Server's CPU for both | Page's main thread | Page's process |\n" + "|---" * 9 + "|")
    for categories, k, pairs in ((34, 8, 7922), (500, 10, 100_000), (500, 50, 100_000), (500, 50, 1_000_000)):
        rows, _ = synthetic(categories, k, pairs)
        with editing(pd.DataFrame(rows, columns=["first", "second"]), k) as (page, server):
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            before = processor_seconds(session, server)
            previews, moves = np.array(page.evaluate(MOVES, COUNT)).T
            busy = 1000 * (processor_seconds(session, server) - before) / COUNT
        times = (np.median(previews), np.median(moves), np.percentile(moves, 95), *busy)
        print(
            f"| {categories} | {k} | {pairs:,} | " + " | ".join(f"{t:.0f} ms" for t in times) + " |",
            flush=True,
        )


def take_picture(path):
    rng, groups = np.random.default_rng(1), {one: name for name, some in FEELINGS.items() for one in some}
    labels, rows = list(groups), []
    for item, true in enumerate(rng.choice(labels, 1500, p=rng.dirichlet(np.full(len(labels), 4.0)))):
        choices = ([true], FEELINGS[groups[true]], labels)
        rows.append([item, *(rng.choice(choices[kind]) for kind in rng.choice(3, 2, p=[0.5, 0.37, 0.13]))])
    old = groups | {"regret": "Hostile"}
    with editing(pd.DataFrame(rows, columns=["item", "Anna", "Ben"]), len(FEELINGS), old, scale=1.5) as (
        page,
        _,
    ):
        for label in ("anger", "grief"):
            page.locator(".chip", has_text=label).press("p")
            page.locator(".pinned", has_text=label).wait_for()
        page.locator(".chip", has_text="regret").click()
        page.locator(".move b").first.wait_for()
        page.mouse.move(0, 0)
        page.screenshot(path=path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path)
    picture = parser.parse_args().picture
    take_picture(picture) if picture else time_moves()
