// A click on a column's heading sorts its table: down for numbers and up for text, then the other way, then as it was.

const collator = new Intl.Collator("en", { numeric: true });

for (const table of document.querySelectorAll(".table:not(.grouped) table")) {
  const heads = [...table.tHead.rows[0].cells];
  const written = [...table.tBodies[0].rows];
  for (const [column, head] of heads.entries()) {
    const numeric = head.classList.contains("n");
    const orders = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
    head.firstChild.addEventListener("click", () => {
      const order = orders[orders.indexOf(head.ariaSort) + 1];
      for (const each of heads) each.ariaSort = each === head ? order : null;
      const direction = { ascending: 1, descending: -1 }[order] ?? 0;
      const rows = written.toSorted((first, second) => {
        const [a, b] = [first, second].map((row) => row.cells[column]);
        if (!numeric) return direction * collator.compare(a.textContent, b.textContent);
        const undefinedLast = !a.dataset.value - !b.dataset.value;
        return direction && (undefinedLast || direction * (a.dataset.value - b.dataset.value) || 0);
      });
      for (const [at, row] of rows.entries()) {
        row.classList.toggle("same", row.cells[0].textContent === rows[at - 1]?.cells[0].textContent);
      }
      table.tBodies[0].append(...rows);
    });
  }
}
