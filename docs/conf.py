"""Settings for `make site`, which reads the README, docs/ and the executed notebooks in place."""

import json
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The sidebar. The README is the home page, and the last pattern takes any page not named.
NAVIGATION = {
    "Results": ["docs/ledger", "docs/errata"],
    "Notebooks": ["notebooks/*"],
    "Manual": [
        "docs/setup",
        "docs/batches",
        "docs/choosing",
        "docs/combining",
        "docs/models",
        "docs/regions",
        "docs/formulas",
        "docs/*",
    ],
    "Project": ["data/README", "CHANGELOG"],
}

project = html_title = "confdist"
author = "The confdist authors"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/*.md", "notebooks/*.ipynb"]
exclude_patterns = ["*/.*"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
smartquotes = False
nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # sentences with computed numbers have maths in them too

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_rtype = False

html_theme = "sphinx_book_theme"
html_theme_options = {
    "navbar_persistent": [],  # the sidebar has the search box
    "use_download_button": False,
    "use_fullscreen_button": False,
}
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
html_use_index = False
html_show_copyright = False


def prepare(app, name, source):
    if name == root_doc:
        source[0] += navigation()
    elif name.startswith("notebooks/"):
        source[0] = with_alt_text(source[0])


def navigation():
    text, listed = "", set()
    for caption, patterns in NAVIGATION.items():
        text += f"\n\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n"
        for pattern in patterns:
            for path in sorted(ROOT.glob(f"{pattern}.*")):
                if path.suffix in (".md", ".ipynb") and path not in listed:
                    listed.add(path)
                    text += entry(path) + "\n"
        text += "```\n"
    return text


def entry(path):
    """A page's line in the sidebar. Notebooks refer to each other by number, so it shows theirs."""
    name = path.relative_to(ROOT).with_suffix("").as_posix()
    if path.suffix == ".md":
        return name
    title = "".join(json.loads(path.read_bytes())["cells"][0]["source"]).splitlines()[0]
    return f"{int(path.name[:2])}. {title.lstrip('# ').partition(':')[0]} <{name}>"


def with_alt_text(source):
    """Copy each figure's description to the cell's metadata, where myst-nb looks for it."""
    notebook = json.loads(source)
    for cell in notebook["cells"]:
        images = [output.get("metadata", {}).get("image/png") for output in cell.get("outputs", [])]
        if alt := " ".join(image.get("alt", "") for image in images if image):
            cell["metadata"]["mystnb"] = {"image": {"alt": alt}}
    return json.dumps(notebook)


def add_index(app, error):
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", prepare)
    app.connect("build-finished", add_index)
