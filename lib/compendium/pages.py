"""Fill the templates in templates/, and turn one of Markdown into an HTML file."""

from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from compendium import ledger, paths, provenance
from compendium.text import escape_markdown

# Every value is escaped as Markdown, unless a template marks it as `safe` or escapes it as HTML.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("compendium"),
    finalize=lambda value: value if isinstance(value, Markup) else escape_markdown(value),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals.update(counts=ledger.counts, digest=provenance.digest)


def fill(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)


def write(path: Path, template: str, **values: Any) -> None:
    """Write a page that needs no other file, and no network."""
    body = MarkdownIt().enable("table").render(fill(template, **values))
    paths.replace_file(path, fill("page.html", title=path.stem, body=Markup(body)))
