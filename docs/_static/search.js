// A search result quotes the page's article. Sphinx would quote the theme's menus too.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  Search.htmlToText = (html, anchor) => {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
    const clutter = ".headerlink, .no-search, .toctree-wrapper, script, style, summary, div.math";
    article.querySelectorAll(clutter).forEach((element) => element.remove());
    // Keep the letters of an inline formula, and keep a table's cells apart.
    for (const math of article.querySelectorAll(".math"))
      math.textContent = math.textContent.slice(2, -2).replace(/[\\{}^_]/g, "");
    article.querySelectorAll("td, th").forEach((cell) => cell.append(" "));
    const place = (anchor && article.querySelector(anchor)) || article;
    return (place.querySelector(":scope > .cell_output") ?? place).textContent.replace(/\s+/g, " ");
  };
});

// A page reached from a search opens at its first highlighted match, unless the link names a place.
// Sphinx would not highlight it, since the theme makes every page look like the search page.
window.addEventListener("load", () => {
  if (location.pathname.endsWith("/search.html")) return;
  SphinxHighlight.highlightSearchWords();
  setTimeout(() => {
    const place = document.querySelector(":target") ?? document.querySelector("article");
    const matches = [...(place?.querySelectorAll("span.highlighted") ?? [])];
    const match = matches.find((each) => !each.closest("details")) ?? matches[0];
    if (!match) return;
    match.closest("details")?.setAttribute("open", "");
    match.scrollIntoView({ block: "center", behavior: "instant" });
  }, 100); // Sphinx highlights after 10 ms
});
