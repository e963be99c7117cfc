"""The site, built from a copy of the project and read in Chromium."""

import csv
import re
import shutil
import subprocess
import sys
import threading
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
def address(tmp_path_factory):
    """Build the site as `make site` does, among the scratch files that JupyterLab leaves."""
    copy = tmp_path_factory.mktemp("project")
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "runs", "site"), dirs_exist_ok=True
    )
    nbformat.write(nbformat.v4.new_notebook(), copy / "notebooks" / "Untitled.ipynb")
    shutil.copy(
        copy / "notebooks/00_start_here.ipynb", copy / "notebooks/00_start_here-Copy1.ipynb"
    )
    (copy / "docs" / "untitled.md").touch()
    command = [sys.executable, "-m", "sphinx", "-q", "--fail-on-warning", "-c", "docs", ".", "site"]
    subprocess.run(command, cwd=copy, check=True)
    handler = partial(SimpleHTTPRequestHandler, directory=copy / "site")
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
    assert sorted(names) == NOTEBOOKS
    assert names.index("08_normal_circle") == [name[:2] for name in names].index("16") + 1
    assert "More" not in page.locator(".bd-links .caption").all_inner_texts()


def test_a_notebook_downloads_as_it_is_committed(page):
    page.goto("notebooks/08_normal_circle.html")
    with page.expect_download() as started:
        page.get_by_role("link", name="Download this notebook").click()
    assert started.value.suggested_filename == "08_normal_circle.ipynb"
    committed = ROOT / "notebooks" / "08_normal_circle.ipynb"
    assert started.value.path().read_bytes() == committed.read_bytes()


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

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    # The files have 150 pixels an inch. At this share of that, 11 points are over 8 pixels high.
    scales = page.locator("article img").evaluate_all(
        "all => all.map(image => image.getBoundingClientRect().width / image.naturalWidth)"
    )
    assert min(scales, default=1) > 0.36
