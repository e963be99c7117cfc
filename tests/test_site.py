"""The site, built from a copy of the project and read in Chromium."""

import ast
import csv
import doctest
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [path.stem for path in sorted(ROOT.glob("notebooks/[0-9][0-9]_*.py"))]
PAGES = [
    "index",
    *(f"notebooks/{name}" for name in NOTEBOOKS),
    *(f"docs/{path.stem}" for path in sorted(ROOT.glob("docs/*.md"))),
]
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
PATIENCE = 60_000  # milliseconds

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Build the site as `make site` does, among the scratch files that JupyterLab leaves."""
    copy = tmp_path_factory.mktemp("project")
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "runs", "site"), dirs_exist_ok=True
    )
    nbformat.write(nbformat.v4.new_notebook(), copy / "notebooks" / "Untitled.ipynb")
    shutil.copy(
        copy / "notebooks/00_start_here.ipynb", copy / "notebooks/00_start_here-Copy1.ipynb"
    )
    shutil.copy(ROOT / ".gitignore", copy)
    (copy / "docs" / "untitled.md").touch()
    contents = copy / "docs/contents.toml"
    contents.write_text(contents.read_text("utf-8").replace("# repository", "repository"), "utf-8")
    subprocess.run([sys.executable, "-m", "compendium", "site", "--strict"], cwd=copy, check=True)
    return copy / "site"


@pytest.fixture(scope="module")
def address(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    page = browser.new_page(base_url=address, viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE)
    yield page
    page.close()


def published(key):
    with (ROOT / "data" / "published.csv").open(encoding="utf-8") as file:
        return next(row for row in csv.DictReader(file) if row["id"] == key)


def search(page, query):
    page.goto(f"search.html?q={query}")
    expect(page.locator("#search-results")).to_contain_text("Search finished")
    return page.locator("ul.search li")


def test_the_sidebar_has_each_notebook_once_and_no_scratch_file(page):
    page.goto("index.html")
    links = page.locator(".bd-links a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    names = [Path(link).stem for link in links if link.startswith("notebooks/")]
    assert names == NOTEBOOKS
    assert "More" not in page.locator(".bd-links .caption").all_inner_texts()


def test_the_next_button_follows_the_numbers(page):
    page.goto(f"notebooks/{NOTEBOOKS[0]}.html")
    for name in NOTEBOOKS[1:]:
        assert page.locator("a.right-next").get_attribute("href") == f"{name}.html"
        page.goto(f"notebooks/{name}.html")


@pytest.mark.parametrize("served", [True, False])
def test_a_notebook_and_the_wheel_download(page, site, served):
    def download(name, link):
        page.goto(name if served else (site / name).as_uri())
        with page.expect_download() as started:
            page.get_by_role("link", name=link).click()
        return started.value.suggested_filename, started.value.path()

    name, file = download("notebooks/08_normal_circle.html", "Download this notebook")
    assert name == "08_normal_circle.ipynb"
    assert file.read_bytes() == (ROOT / "notebooks" / name).read_bytes()
    name, file = download("docs/setup.html", "Download confdist-")
    assert f"./{name}[lab]" in page.locator("article").inner_text()
    with zipfile.ZipFile(file) as wheel:
        assert {"confdist/__init__.py", "confdist_toolkit/__init__.py"} <= set(wheel.namelist())


def test_a_configured_repository_gives_an_install_command_and_launch_links(page):
    page.goto("docs/setup.html")
    expect(page.locator("article")).to_contain_text("git+https://github.com/OWNER/confdist")
    page.goto("notebooks/08_normal_circle.html")
    for service in ("Binder", "Colab"):
        link = page.get_by_role("link", name=f"Open in {service}").get_attribute("href")
        assert "OWNER/confdist" in link and link.endswith("notebooks/08_normal_circle.ipynb")


@pytest.mark.parametrize("name", ["index", "docs/regression", "docs/combining"])
def test_copied_code_is_the_code_alone(page, name):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{name}.html")
    blocks = page.locator("article div.highlight:has(.gp)").all()
    assert blocks
    for block in blocks:
        examples = doctest.DocTestParser().get_examples(block.locator("pre").text_content())
        wanted = ast.dump(ast.parse("".join(example.source for example in examples)))
        block.hover()
        block.locator("button.copybtn").click()
        assert ast.dump(ast.parse(page.evaluate("navigator.clipboard.readText()"))) == wanted
        block.locator("pre").evaluate("pre => getSelection().selectAllChildren(pre)")
        page.keyboard.press("Control+c")
        assert ast.dump(ast.parse(page.evaluate("navigator.clipboard.readText()"))) == wanted


def test_a_model_that_a_notebook_shows_can_be_copied(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("notebooks/08_normal_circle.html")
    block = page.locator(".cell_output div.highlight", has_text="class Circle")
    block.hover()
    block.locator("button.copybtn").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("class Circle(cd.Model):")


@pytest.mark.parametrize(
    ("query", "wanted", "word"),
    [("2x2", "counting", "2×2"), ("cd.combine", "combining", "combine")],
)
def test_a_search_lands_on_its_match_highlighted(page, query, wanted, word):
    search(page, query).locator(f"a[href*='docs/{wanted}.html']").first.click()
    page.wait_for_url(f"**/{wanted}.html*")
    expect(page.locator("article span.highlighted", has_text=word).first).to_be_in_viewport()


def test_each_verdict_links_to_the_section_that_shows_its_number(page):
    page.goto("docs/ledger.html")
    rows = page.locator("article tr:has(a[href*='notebooks/'])").evaluate_all(
        """rows => rows.map(row => [
            row.querySelector("a[href*='notebooks/']").href, row.cells[1].textContent.trim()])"""
    )
    assert len(rows) >= 75
    for link in dict(rows):
        assert "#" in link
        page.goto(link)
        expect(page.locator(":target")).to_be_in_viewport()
        shown = page.locator("section:target").text_content()
        assert [number for to, number in rows if to == link and number not in shown] == []


@pytest.mark.parametrize("key", ["circle_k5_0.99", "trial_se"])
def test_a_search_for_a_published_number_leads_to_its_cell(page, key):
    claim = published(key)
    results = search(page, claim["published"])
    expect(results.filter(has_text="The ledger").first).to_contain_text(claim["published"])
    results.locator(f"a[href*='{claim['notebook']}.html#']").click()
    expect(page.locator(":target")).to_contain_text(claim["published"])
    expect(page.locator(":target")).to_be_in_viewport()


def test_search_results_quote_the_article_and_not_the_menus(page):
    results = search(page, "circle")
    quote = results.filter(has=page.locator("a[href$='08_normal_circle.html']")).locator("p")
    expect(quote).to_contain_text("circle")
    for text in results.all_inner_texts():
        assert not re.search(r"System Settings|Contents|Download this|\\\(", text)


def test_folded_code_opens(page):
    page.goto("notebooks/17_small_samples.html")
    fold = page.locator("div.cell details").filter(has_text="plt.subplots").first
    expect(fold.locator("pre")).to_be_hidden()
    fold.locator("summary").click()
    expect(fold.locator("pre")).to_be_visible()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_can_be_read_on_a_laptop_and_on_a_phone(page, name):
    page.goto(f"{name}.html")
    page.evaluate("window.MathJax?.startup?.promise")
    assert page.locator("mjx-merror").all_inner_texts() == []
    assert page.locator("a.download[download]").count() >= name.startswith("notebooks/")
    page.locator("article details").evaluate_all("all => all.forEach(d => d.open = true)")
    clipped = page.locator("article pre").evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    )
    assert clipped == []
    prose = page.locator("article").evaluate(
        """article => {
            const copy = article.cloneNode(true);
            copy.querySelectorAll("div.cell_input, code, .math, .sig").forEach(e => e.remove());
            return copy.textContent;
        }"""
    )
    assert re.findall(r".{0,30}(?:r\*_[BF]|\bH_c\b).{0,30}", prose) == []

    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for image in page.locator("article img").all():
        box = image.bounding_box()
        assert box["x"] >= -1 and box["x"] + box["width"] <= 361
        # The files have 150 pixels an inch. At this share of that, 11 points are 7 pixels high.
        assert box["width"] / image.evaluate("image => image.naturalWidth") > 0.3


LIVE = """\
# %% tags=["parameters"]
slope = 1.0  # needs slope > 0

# %%
import compendium

run = compendium.start("live", globals())
run.explore(lambda ax, slope=slope: ax.plot([0, slope]), slope=(0.5, 2.0))
"""


@pytest.fixture
def lab(tmp_path):
    """The address of one small notebook in JupyterLab, on loopback."""
    for name, text in {"notebooks/01_live.py": LIVE, "data/published.csv": ""}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    subprocess.run([sys.executable, "-m", "compendium", "build"], cwd=tmp_path, check=True)
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    environment = os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter"))
    environment.pop("MPLBACKEND", None)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.news_url="]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        for _ in range(600):
            if found := list(tmp_path.glob("jupyter/jpserver-*-open.html")):
                break
            time.sleep(0.1)
        about = json.loads(
            found[0].with_name(found[0].name.replace("-open.html", ".json")).read_text()
        )
        yield f"{about['url']}lab/tree/notebooks/01_live.ipynb?token={about['token']}"
        server.terminate()


def test_in_jupyterlab_sliders_reopen_as_a_picture_and_a_mistake_is_one_sentence(browser, lab):
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(PATIENCE)

    def choose(menu, item):
        page.get_by_role("menuitem", name=menu, exact=True).click()
        page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def run_all():
        expect(page.get_by_text("(ipykernel) | Idle")).to_be_visible()  # or else nothing runs
        choose("Run", "Run All Cells")

    page.goto(lab)
    run_all()
    pictures = page.locator(".jp-OutputArea img:visible")
    expect(page.get_by_text("Move the sliders")).to_be_visible()
    expect(pictures).to_have_count(1)
    choose("File", "Save Notebook")
    expect(page.get_by_text("Saving completed")).to_be_visible()
    choose("Kernel", "Shut Down Kernel")
    page.reload()
    expect(page.get_by_text("model not found")).to_be_attached()
    expect(page.get_by_text("model not found")).to_be_hidden()
    expect(pictures).to_have_count(1)

    page.locator(".jp-Cell .cm-content").first.fill("slope = -1")
    run_all()
    error = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    expect(error).to_have_text("slope is -1.0, but this notebook needs slope > 0.")
    page.close()
