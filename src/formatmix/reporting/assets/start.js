// The page's scripts are inlined as one module, this one first.

const $ = (id) => document.getElementById(id);
const address = () => new URLSearchParams(location.hash.slice(1));

// A report on several benchmarks shows the first, and keeps each other one in a template until the address names it.
const benchmark = address().get("benchmark");
for (const template of document.querySelectorAll("template")) {
  if (template.dataset.benchmark === benchmark) $("benchmark").replaceChildren(template.content);
}
const shownBenchmark = document.querySelector("#switch [aria-current]")?.textContent;
