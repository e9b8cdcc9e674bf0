"""Messages name the command's options. On the page they name its controls."""

import re

_CONTROLS = {
    '--split ""': "“Several labels in a cell” under “More options”",
    '--item ""': "no column with the role “Names the item”",
    "--item": "the role “Names the item”",
    "--columns": "the role “A rater's label”",
    "--categories": "the role “A category's ticks or counts”",
    "--missing": "“Labels that mean not rated”",
    "--encoding": "“Encoding” under “More options”",
    "--sheet": "“Sheet” under “More options”",
    "--ordered": "the scale",
    "--alone": "“Keep alone”",
    "--within": "merging within your existing groups",
    ", or set --sizes or --balance": "",
    ", --sizes or the rules": " or the pins",
    ", -k or --sizes": " or the number of groups",
    "-k": "the number of groups",
}
_OPTION = re.compile("|".join(rf"(?<![-\w'](?=-)){re.escape(option)}(?![-\w])" for option in _CONTROLS))


def in_plain_words(message: str) -> str:
    words = _OPTION.sub(lambda match: _CONTROLS[match[0]], message)
    starts_with_a_file = "." in words.partition(" ")[0]
    words = words if starts_with_a_file else words[:1].upper() + words[1:]
    return words if words.endswith((".", "?")) else words + "."
