// Saving figures and tables. This file, item.js and explorer.js are inlined as one module.

const $ = (id) => document.getElementById(id);

/** One SVG with a figure's panels side by side on white. */
function figureFile(figure) {
  const panels = [...figure.querySelectorAll("svg")];
  const margin = 24;
  const [across, down] = ["width", "height"].map(
    (side) => margin + Math.max(...panels.map((panel) => Number(panel.getAttribute(side)))),
  );
  const columns = Math.min(panels.length, panels.length % 3 === 1 ? 4 : 3);
  const size = { width: margin + across * columns, height: margin + down * Math.ceil(panels.length / columns) };
  const set = (node, attributes) => {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const create = (tag) => document.createElementNS(panels[0].namespaceURI, tag);
  const sheet = set(create("svg"), { ...size, viewBox: `0 0 ${size.width} ${size.height}` });
  sheet.append(
    Object.assign(create("title"), { textContent: figure.querySelector("h3").textContent }),
    Object.assign(create("desc"), { textContent: figure.querySelector("p").textContent }),
    set(create("rect"), { ...size, fill: "#fff" }),
    ...panels.map((panel, at) =>
      set(panel.cloneNode(true), { x: margin + across * (at % columns), y: margin + down * Math.floor(at / columns) }),
    ),
  );
  return new XMLSerializer().serializeToString(sheet);
}

for (const button of document.querySelectorAll("[data-file]")) {
  button.addEventListener("click", () => {
    const name = button.dataset.file;
    const text = name.endsWith(".svg") ? figureFile(button.closest("figure")) : JSON.parse($("files").textContent)[name];
    const href = URL.createObjectURL(new Blob([text]));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  });
}
