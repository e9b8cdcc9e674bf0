import base64
import os
import re
import shutil
import subprocess
import warnings
from dataclasses import dataclass
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

matplotlib.use("agg")

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(autouse=True)
def no_warnings():
    """Only what pyparsing says of the names that an older Matplotlib calls it by is let pass."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("error", DeprecationWarning)
        warnings.filterwarnings("ignore", r"'\w+' (argument is )?deprecated\W+use '\w+'", DeprecationWarning)
        yield


@dataclass
class Seen:
    dom: str
    pixels: np.ndarray

    @property
    def coloured_pixels(self):
        """Those that are clearly blue, as the charts' lines and cells are."""
        return int((self.pixels[..., 2] - self.pixels[..., 0] > 90).sum())


@pytest.fixture
def browse(tmp_path):
    """Open a local page in Chromium."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no Chromium")

    def open_page(path):
        picture = path.with_suffix(".png")
        argv = [browser, *QUIET.split(), f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1200,3000"]
        argv += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        argv += ["--disable-lcd-text", "--dump-dom", f"--screenshot={picture}", path.as_uri()]
        dom = subprocess.run(argv, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
        return Seen(dom, np.asarray(Image.open(picture).convert("RGB"), int))

    return open_page


@pytest.fixture
def chart_texts():
    """By title, the words in each chart of a page. Each must be a well-formed SVG file."""

    def read(path):
        images = re.findall(r'<img alt="([^"]*)" src="[^,]*,([^"]*)"', path.read_text(encoding="utf-8"))
        trees = {title: ElementTree.fromstring(base64.b64decode(data)) for title, data in images}
        return {
            title: ["".join(text.itertext()) for text in tree.iterfind(".//{*}text")]
            for title, tree in trees.items()
        }

    return read
