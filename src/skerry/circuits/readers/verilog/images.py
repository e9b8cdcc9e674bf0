"""Check the files that $readmemh and $readmemb name. Yosys passes over characters that it does not know."""

import re
from pathlib import Path

from skerry.circuits.readers.source import Source, quoted

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_BAD_WORD = re.compile(r"(?<!\S)(?!(?:@[0-9a-f]+|[0-9a-fxz][0-9a-fxz_]*)(?!\S))\S+", re.IGNORECASE)
_TOUCHING_COMMENT = re.compile(r"^[^/\n]*[^\s/*]//[^\n]*", re.MULTILINE)


def check_images(candidates: list[Path]) -> None:
    """The candidates come in pairs, of which the first that exists was read."""
    for pair in zip(candidates[::2], candidates[1::2]):
        for source in [Source.load(path) for path in pair if path.is_file()][:1]:
            text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source.text())
            if bad := _BAD_WORD.search(text):
                cause = f"{quoted(bad[0])} is neither a word of a memory image nor an address"
                raise source.error(cause, text.count("\n", 0, bad.start()) + 1)
