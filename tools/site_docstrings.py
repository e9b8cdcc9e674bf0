"""A Griffe extension that turns the plain layout of our docstrings into Markdown."""

import re

import griffe

TERM = re.compile(r"([a-z_][\w, ]*): +(.*)")
COMMENT = re.compile(r"  # (?!type:|noqa)(.*)")  # A field is described at the end of its line.


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.is_attribute and not obj.docstring and (comment := COMMENT.search(obj.source)):
            obj.docstring = griffe.Docstring(comment[1], parent=obj)
        if obj.docstring:
            obj.docstring.value = "\n\n".join(map(as_markdown, obj.docstring.value.split("\n\n")))


def as_markdown(paragraph):
    """An example becomes a block of code, and lines such as `name: meaning` become a list."""
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    if not TERM.match(paragraph):
        return paragraph
    lines = [(TERM.fullmatch(line), line) for line in paragraph.splitlines()]
    return "\n".join(f"- `{term[1]}`: {term[2]}" if term else f"  {line.strip()}" for term, line in lines)
