const words = new Intl.Collator(undefined, { numeric: true });

function compare(one, other) {
  return parseFloat(one) - parseFloat(other) || words.compare(one, other);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const sibling of heading.parentElement.children) sibling.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const text = (row) => row.cells[heading.cellIndex].textContent;
    // Empty cells go last in both directions.
    const order = (a, b) => !text(a) - !text(b) || sign * compare(text(a), text(b));
    body.append(...[...body.rows].sort(order));
  });
}

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
