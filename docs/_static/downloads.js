// On a site opened from a folder, a browser shows a linked file and will not save it. It does load
// scripts from there, so each download also exists as a script, which calls saveFile.
function saveFile(name, base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.download");
  if (!link || location.protocol !== "file:") return;
  event.preventDefault();
  document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
});
