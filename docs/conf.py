"""Settings for `compendium site`, which reads the README, docs/ and the executed notebooks."""

import base64
import json
import re
import shutil
import tomllib
from pathlib import Path

from docutils import nodes
from sphinx.search.en import SearchEnglish

from compendium.published import read_claims

ROOT = Path(__file__).resolve().parents[1]
CLAIMS = read_claims(ROOT / "data" / "published.csv")
CONTENTS = ROOT / "docs" / "contents.toml"  # optional: the site's title, author and sidebar
SETTINGS = tomllib.loads(CONTENTS.read_text("utf-8")) if CONTENTS.exists() else {}
REPOSITORY = SETTINGS.get("repository", "")
NAVIGATION = SETTINGS.get("sidebar", {"Notebooks": ["notebooks/[0-9][0-9]_*"]})
NAVIGATION["More"] = ["notebooks/[0-9][0-9]_*", "docs/*", "data/README"]


def title(path):
    """A page's first heading, or None for a scratch file: one with no heading, or with no .py."""
    if path.suffix == ".ipynb" and path.with_suffix(".py").exists():
        cells = json.loads(path.read_bytes())["cells"]
        text = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    else:
        text = path.read_text("utf-8") if path.suffix == ".md" else ""
    heading = re.search(r"^# (.+)", text, re.MULTILINE)
    return heading and heading[1]


PAGES = {}  # each page's path, and its group
for group, patterns in NAVIGATION.items():
    for pattern in patterns:
        for path in filter(title, sorted(ROOT.glob(f"{pattern}.*"))):
            PAGES.setdefault(path.relative_to(ROOT), group)

project = html_title = SETTINGS.get("title") or title(ROOT / "README.md") or ROOT.name
author = SETTINGS.get("author", "")
root_doc = "README"
include_patterns = ["README.md", *map(Path.as_posix, PAGES)]
exclude_patterns = ["*/.*"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
extensions += ["sphinx_copybutton"]
copybutton_selector = "div.highlight pre:not(.output.stream *, .output.text_plain *)"
copybutton_exclude = ".gp, .go, .gr, .gt"  # prompts, and what the code prints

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
    "use_download_button": False,  # it would open a notebook as text; see DOWNLOAD
    "use_fullscreen_button": False,
}
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_js_files = ["search.js", "downloads.js"]
html_copy_source = False
html_use_index = False
html_show_copyright = False


DOWNLOAD = """
```{{container}} notebook-download no-search
{{download}}`Download this notebook <{name}.ipynb>`{how}
```
"""
# docs/setup.md has this line where the site says how to get the software.
GET_IT = "<!-- The site offers the wheel here. -->"
WHEEL = """
{{download}}`Download {name} </build/wheel/{name}>`, and install it from the folder that holds it:

```sh
pip install "./{name}[lab]"
```
"""
FROM_GIT = """
Or install from the repository:

```sh
pip install "confdist[lab] @ git+{address}"
```

Each notebook's page can open it in Binder or Colab. In Colab, run this in a new first cell:

```text
!git clone {address} copy && pip install -q "./copy[notebooks]"
%cd copy/notebooks
```
"""
# A symbol with a subscript, as plain text must spell it: H_c, r*_B.
SUBSCRIPT = re.compile(r"(?<![\w.])([^\W\d_]\u0302?\*?)_([^\W_])(?!\w)")


def prepare(app, name, source):
    if name == root_doc:
        source[0] += navigation()
    elif GET_IT in source[0] and (ROOT / "pyproject.toml").exists():
        offer = WHEEL.format(name=build_wheel())
        offer += FROM_GIT.format(address=REPOSITORY) if REPOSITORY else ""
        source[0] = source[0].replace(GET_IT, offer)
    elif name.startswith("notebooks/"):
        notebook = json.loads(source[0])
        add_download(notebook["cells"], Path(name).name)
        for cell in notebook["cells"]:
            cell["metadata"]["mystnb"] = fold_label(cell) | alt_text(cell)
        notebook["cells"] = list(with_published_numbers(notebook["cells"]))
        source[0] = json.dumps(notebook)


def build_wheel():
    from hatchling.builders.wheel import WheelBuilder

    folder = ROOT / "build" / "wheel"
    folder.mkdir(parents=True, exist_ok=True)
    return Path(next(WheelBuilder(str(ROOT)).build(directory=str(folder)))).name


def how_to_run(name):
    """Links to the set-up and, for a repository on GitHub, to services that run a notebook."""
    links = {"How to run it": "../docs/setup.md"} if (ROOT / "docs/setup.md").exists() else {}
    if found := re.fullmatch(r"https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", REPOSITORY):
        place, branch, file = found[1], SETTINGS.get("branch", "main"), f"notebooks/{name}.ipynb"
        links["Open in Binder"] = f"https://mybinder.org/v2/gh/{place}/{branch}?labpath={file}"
        colab = "https://colab.research.google.com/github"
        links["Open in Colab"] = f"{colab}/{place}/blob/{branch}/{file}"
    return "".join(f" · [{text}]({address})" for text, address in links.items())


def navigation():
    text = ""
    for group in dict.fromkeys(PAGES.values()):
        entries = "\n".join(entry(path) for path in PAGES if PAGES[path] == group)
        text += f"\n\n```{{toctree}}\n:hidden:\n:caption: {group}\n\n{entries}\n```\n"
    return text


def entry(path):
    """A page's line in the sidebar. Notebooks refer to each other by number, so it shows theirs."""
    name = path.with_suffix("").as_posix()
    if path.suffix == ".md":
        return name
    short = re.sub(r"[$^\\]", "", title(ROOT / path).partition(":")[0])
    return f"{int(path.name[:2])}. {short} <{name}>"


def add_download(cells, name):
    """Offer the notebook's file under its title."""
    first = next(cell for cell in cells if cell["cell_type"] == "markdown")
    heading, _, rest = "".join(first["source"]).partition("\n")
    first["source"] = "\n".join([heading, DOWNLOAD.format(name=name, how=how_to_run(name)), rest])


def fold_label(cell):
    """A folded cell's first line is a comment that says what is inside."""
    comment = re.match(r"# (.+)", "".join(cell["source"]))
    label = f"Code · {comment[1]}" if comment else "Code"
    return {"code_prompt_show": label, "code_prompt_hide": label}


def alt_text(cell):
    """A figure's description, in the form that myst-nb looks for."""
    alt = " ".join(image.get("alt", "") for image in output_metadata(cell, "image/png") if image)
    return {"image": {"alt": alt}} if alt else {}


def with_published_numbers(cells):
    """Index each published number at the cell that computes it, where a search will then lead."""
    printed = {key: claim.published for key, claim in CLAIMS.items()}
    for cell in cells:
        keys = [key for keys in output_metadata(cell, "ledger") for key in keys or []]
        if numbers := [printed[key] for key in keys if key in printed]:
            index = "```{index} " + ", ".join(dict.fromkeys(numbers)) + "\n```"
            yield {"cell_type": "markdown", "id": f"{cell['id']}i", "metadata": {}, "source": index}
        yield cell


def output_metadata(cell, key):
    return [output.get("metadata", {}).get(key) for output in cell.get("outputs", [])]


def lower_subscripts(app, doctree):
    """Typeset the symbols in docstrings, which must also read well in `help`."""
    verbatim = nodes.literal, nodes.math, nodes.FixedTextElement, nodes.raw
    for text in list(doctree.findall(nodes.Text)):
        parents = [text.parent]
        while parents[-1].parent:
            parents.append(parents[-1].parent)
        if SUBSCRIPT.search(text) and not any(isinstance(node, verbatim) for node in parents):
            pieces = SUBSCRIPT.split(text.astext())  # before, symbol, subscript, and so on
            lowered = [
                nodes.subscript(text=piece) if i % 3 == 2 else nodes.Text(piece)
                for i, piece in enumerate(pieces)
            ]
            text.parent.replace(text, lowered)


class SearchWithDecimals(SearchEnglish):
    """Sphinx splits 0.9898 and 2×2 into whole numbers, and drops them. Here each is one word.

    A query may spell the second as 2x2, and may have `cd.` before a name.
    """

    js_splitter_code = r"""var splitQuery = (query) => query
        .replace(/(\d) ?[x×] ?(\d)/gi, "$1×$2").replace(/\b(cd|confdist)\./gi, "")
        .match(/\d+[.×]\d+|[\p{L}\p{N}_]+/gu) ?? [];"""

    def split(self, input):
        return re.findall(r"\d+[.×]\d+|\w+", input)


def finish(app, error):
    """Add the home page, and each download as the script that downloads.js asks for."""
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")
        for file in list(app.outdir.glob("_downloads/*/*")):
            if file.suffix != ".js":
                arguments = json.dumps([file.name, base64.b64encode(file.read_bytes()).decode()])
                file.with_name(f"{file.name}.js").write_text(f"saveFile(...{arguments});")


def setup(app):
    app.add_search_language(SearchWithDecimals)
    app.connect("source-read", prepare)
    app.connect("doctree-read", lower_subscripts)
    app.connect("build-finished", finish)
