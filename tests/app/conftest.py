import contextlib
import json
import re
import shutil
import subprocess
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest

FAMILIES = [("anger", "annoyance", "scorn"), ("fear", "worry", "<b id=planted>"), ("joy", "pride", "=1+1")]


@pytest.fixture(scope="session")
def ratings():
    """Three raters label 400 texts, and mix up categories of one family. Cleo also swaps two codes."""
    rng, labels, rows = np.random.default_rng(0), np.array(FAMILIES), []
    for item in range(400):
        family, member = rng.integers(3, size=2)
        for rater in ("Anna", "Ben", "Cleo"):
            label = labels[family, member if rng.random() < 0.7 else rng.integers(3)]
            label = rng.choice(labels.ravel()) if rng.random() < 0.05 else label
            label = {"scorn": "pride", "pride": "scorn"}.get(label, label) if rater == "Cleo" else label
            rows.append((f"u{item}", rater, str(label), f"Text <i>number</i> {item}"))
    return pd.DataFrame(rows, columns=["item", "rater", "label", "text"])


class Server:
    """`skerry app` in a process of its own."""

    def __init__(self, argv, folder):
        self.process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, text=True)
        self.address = re.search(r"http://127\.0\.0\.1:(\d+)/\S+", self.process.stdout.readline())
        self.port, self.address = int(self.address[1]), self.address[0]

    def send(self, path, body=None, headers=None):
        """The status and the body of the answer."""
        url = urllib.request.urljoin(self.address, path)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(url, body, headers or {})) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read()

    def post(self, request, /, **body):
        return self.send(f"api/{request}", json.dumps(body).encode(), {"Content-Type": "application/json"})

    def ask(self, request, /, **body):
        status, answer = self.post(request, **body)
        assert status == 200, answer
        return json.loads(answer)

    def upload(self, name, content, request="files"):
        body = f'--x\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n'.encode()
        headers = {"Content-Type": "multipart/form-data; boundary=x"}
        return json.loads(self.send(f"api/{request}", body + content + b"\r\n--x--\r\n", headers)[1])

    def edit(self, action, **body):
        return self.ask("edit", action=action, revision=self.ask("board")["revision"], **body)

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def serve(skerry_argv, tmp_path):
    pytest.importorskip("flask")
    servers = []

    def serve(*arguments):
        servers.append(Server([*skerry_argv, "app", "--no-browser", *map(str, arguments)], tmp_path))
        return servers[-1]

    yield serve
    for server in servers:
        with contextlib.suppress(ValueError):  # The test has ended it already.
            server.kill()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no Chromium")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=120_000)  # The first search may have to compile.
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A laptop's window. It must meet no error in a script, and ask for nothing from the network."""
    context = browser.new_context(viewport={"width": 1366, "height": 800})
    context.set_default_timeout(120_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    context.close()
    assert not faults
