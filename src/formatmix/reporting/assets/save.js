// Saving figures and tables. Their files were written along with the page, which holds them as JSON.

const savedFiles = () => Object.assign({}, ...[...document.querySelectorAll(".files")].map((node) => JSON.parse(node.textContent)));

for (const button of document.querySelectorAll("[data-file]")) {
  button.addEventListener("click", () => {
    const name = button.dataset.file;
    const href = URL.createObjectURL(new Blob([savedFiles()[name]]));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  });
}
