// The gene table, of which only the current page is in the document, and the search's misses.

const PAGE_SIZE = 15;
const MAX_LISTED_MISSES = 12;

function createGeneRow({ comparison, search }, index) {
  const { columns, rows } = comparison;
  const row = rows[index];
  const partialMatch = search.partial.has(row) ? [createHtml("span", { class: "badge unchecked" }, "partial match")] : [];
  return createHtml(
    "tr",
    { "data-row": row },
    createHtml("th", { scope: "row" }, createStateLink({ gene: geneIds[row] }, getGeneName(row)), " ", createHtml("span", { class: "optional" }, getSecondaryName(row)), " ", ...partialMatch),
    createNumberCell(formatDecimal(columns.mean.get(index)), "optional"),
    ...(columns.log2fc ? [createNumberCell(formatSigned(columns.log2fc.get(index)))] : []),
    ...(columns.log2fc_shrunk ? [createNumberCell(formatSigned(columns.log2fc_shrunk.get(index)), "optional")] : []),
    createNumberCell(formatProbability(columns.p_value.get(index)), "optional"),
    createNumberCell(formatProbability(columns.fdr.get(index))),
    createHtml("td", {}, createCallLabel(comparison, index)),
  );
}

function renderGeneTable(selection, state) {
  const { comparison, indices } = selection;
  const lastPage = Math.max(1, Math.ceil(indices.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(state.page) || 1, 1), lastPage);
  const start = (page - 1) * PAGE_SIZE;
  const visible = indices.slice(start, start + PAGE_SIZE);
  getElement("gene-table").tBodies[0].replaceChildren(...visible.map((index) => createGeneRow(selection, index)));
  getElement("selection").textContent = describeSelection(selection);
  getElement("row-range").textContent = indices.length
    ? `${formatInteger(start + 1)}–${formatInteger(start + visible.length)} of ${formatInteger(indices.length)}`
    : `None of the ${formatCount(comparison.rows.length, "tested gene")} matches.`;
  Object.assign(getElement("previous"), { value: page - 1, ariaDisabled: page === 1 });
  Object.assign(getElement("next"), { value: page + 1, ariaDisabled: page === lastPage });
  getElement("export-status").textContent = "";
  const sort = state.sort || "p_value";
  for (const header of document.querySelectorAll("[data-sort]")) {
    const name = header.dataset.sort;
    header.hidden = name !== "gene" && !comparison.columns[name];
    header.ariaSort = sort === name ? "ascending" : sort === `-${name}` ? "descending" : null;
  }
  document.querySelector("[data-sort=log2fc] button").textContent = comparison.effects.length ? "Largest log2 FC" : "log2 FC";
}

// `items` are gene rows, which become links, or unknown names.
function createMissList(reason, items, ...hint) {
  if (!items.length) return [];
  const isRow = typeof items[0] === "number";
  const listed = items.slice(0, MAX_LISTED_MISSES).flatMap((item, i) => [i ? ", " : " ", isRow ? createGeneLink(item) : item]);
  const remainder = items.slice(MAX_LISTED_MISSES).map((item) => (isRow ? getGeneName(item) : item));
  const details = remainder.length ? [createHtml("details", {}, createHtml("summary", {}, `and ${formatInteger(remainder.length)} more`), remainder.join(", "))] : [];
  return [createHtml("li", {}, createHtml("b", {}, `${reason} (${formatInteger(items.length)}):`), ...listed, ". ", ...hint, ...details)];
}

const hasSymbols = symbols.some(Boolean);

function renderMisses({ comparison, search, untestedRows, hiddenRows }) {
  const clearFilter = createStateLink({ fdr: "", log2fc: "", mean: "", direction: "", cluster: "" }, "Clear the filter");
  const hint = hasSymbols
    ? search.tokens.length > 1 ? "A list matches complete symbols and IDs only." : "No symbol or ID contains it."
    : `This study has no gene symbols. Search by ID, such as ${geneIds[comparison.rows[0]]}, or run again with the setting "symbols".`;
  getElement("misses").replaceChildren(
    ...createMissList("Not in the count table", search.unknown, hint),
    ...createMissList(comparison.absentReason.replace(/^./, (first) => first.toUpperCase()), untestedRows),
    ...createMissList("Hidden by the filter", hiddenRows, clearFilter),
  );
}
