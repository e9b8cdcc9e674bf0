"""MkDocs hooks that add the pages from outside docs/, the examples and the API reference, and order the menu.

Links are written for the plain files, and are adjusted here to the site, where all pages lie side by side.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
TOP_PAGES = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
    "LICENSE": "licence.md",
}
# Each module gives the names in its `__all__`.
PUBLIC = (
    "skerry",
    "skerry.methods",
    "skerry.OptunaSampler",
    "skerry.testing",
    "skerry.circuits",
    "skerry.categories",
)
# The theme would keep each cell of a table on one line.
STYLE = ".rst-content table.docutils td { white-space: normal; } .wy-nav-content { max-width: 1000px; }"
LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")


def on_files(files, config):
    def add(pages):
        for name, text in pages.items():
            files.append(File.generated(config, name, content=text))
        return list(pages)

    manual = sorted(file.src_uri for file in files.documentation_pages())
    add({name: (ROOT / source).read_text("utf-8") for source, name in TOP_PAGES.items()})
    add({"site.css": STYLE})
    reference = add({f"reference/{name}.md": f"# {name}\n\n::: {name}\n" for name in PUBLIC})
    found = (path for path in sorted((ROOT / "examples").iterdir()) if not path.name.startswith(("_", ".")))
    examples = add({f"examples/{path.name}.md": example_page(path) for path in found})
    # The README's table gives the order. A page that it lacks comes last.
    listed = re.findall(
        r"^\| \[.*?\]\(docs/(.*?\.md)\)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
    manual.sort(key=lambda name: listed.index(name) if name in listed else len(listed))
    first, *last = TOP_PAGES.values()
    config.nav = [first, *manual, {"API reference": reference}, {"Examples": examples}, *last]
    return files


def example_page(path):
    parts = [f"# {path.name}"]
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        parts.append(f'````{file.suffix[1:]} title="{file.name}"\n{file.read_text("utf-8")}\n````')
    return "\n\n".join(parts)


def on_page_markdown(markdown, page, **_):
    if "/" in page.file.src_uri:
        return markdown
    folder = ROOT if page.file.src_uri in TOP_PAGES.values() else ROOT / "docs"
    return LINK.sub(lambda link: site_address(folder, link[0]), markdown)


def site_address(folder, link):
    """A link that leads nowhere in the plain files gets an address that MkDocs reports as broken."""
    target = (folder / link).resolve()
    if not target.exists() or not target.is_relative_to(ROOT):
        return f"missing/{Path(link).name}"
    top, *rest = target.relative_to(ROOT).parts
    if top == "examples" and rest:
        return f"examples/{rest[0]}.md"
    return "/".join(rest) if top == "docs" else TOP_PAGES.get(top, link)
