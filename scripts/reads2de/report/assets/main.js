// Renders the page from its state, and turns links and controls into changes of that state.

const controls = [...document.querySelectorAll("[data-state]")];
const renderedInputs = new Map();
let selection;
let renderQueue = Promise.resolve();

// Skipping an unchanged part saves time, and keeps the keyboard focus inside it.
function renderIfChanged(part, inputs, render) {
  if (renderedInputs.get(part)?.every((input, i) => input === inputs[i])) return;
  renderedInputs.set(part, inputs);
  return render();
}

// The gene in the state, else the search's exact match, else the table's first gene.
function getSelectedRow(state) {
  const { comparison, indices, search } = selection;
  const first = comparison.rows[indices[0]];
  const searched = search.exact.has(first) ? first : ([...search.exact][0] ?? first ?? [...search.partial][0]);
  return (state.gene ? getSearchIndex().rowsById.get(state.gene) : undefined) ?? searched;
}

async function renderPage() {
  const state = readState();
  const findComparison = (key) => payload.comparisons.find((comparison) => comparison.key === key);
  const comparison = await loadComparison(findComparison(state.comparison) ?? findComparison(payload.primaryKey));
  renderIfChanged("comparison", [comparison], () => {
    for (const pane of document.querySelectorAll("[data-comparison]")) pane.hidden = pane.dataset.comparison !== comparison.key;
    // Contrasts have no dispersion plot of their own, so they show the first method's.
    const methodPanes = [...document.querySelectorAll("[data-method]")];
    const methodPane = methodPanes.find((pane) => pane.dataset.method === comparison.method) ?? methodPanes[0];
    for (const pane of methodPanes) pane.hidden = pane !== methodPane;
    getElement("log2fc").disabled = getElement("direction").disabled = !comparison.columns.log2fc;
    renderHistogram(comparison);
  });
  renderIfChanged("selection", SELECTION_KEYS.map((key) => state[key]), () => {
    selection = selectGenes(comparison, state);
    renderMisses(selection);
  });
  renderIfChanged("table", [selection, state.page], () => renderGeneTable(selection, state));
  const exactMatches = [...selection.search.exact].join();
  renderIfChanged("plots", [comparison, selection.filterText, exactMatches, state.labels], () => renderGenePlots(selection, state.labels));
  renderIfChanged("pca", [state.color], () => renderPca(state.color));
  const row = getSelectedRow(state);
  for (const line of getElement("gene-table").tBodies[0].rows) line.ariaCurrent = Number(line.dataset.row) === row;
  await renderIfChanged("panel", [comparison, row], () => renderGenePanel(row, comparison));
  await renderIfChanged("heat map", [selection], async () => renderHeatMap(selection, await loadHeatMapGenes(selection)));
}

function updateControls() {
  const state = readState();
  for (const control of controls) {
    control.value = state[control.dataset.state];
    if (control.selectedIndex < 0) control.selectedIndex = Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  }
}

// Renders run one at a time, each from the latest state. `aria-busy` is set until the last ends.
function scheduleRender() {
  document.body.ariaBusy = true;
  const current = (renderQueue = renderQueue.then(renderPage).catch(reportError));
  return current.then(() => (document.body.ariaBusy = current !== renderQueue));
}

function focusSection(id) {
  const section = getElement(id);
  if (!section) return;
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView({ block: id === "gene-panel" ? "nearest" : "start" });
}

async function navigate(changes) {
  writeState(changes);
  updateControls();
  await scheduleRender();
  focusSection(changes.section);
}

for (const control of controls) {
  const key = control.dataset.state;
  control.addEventListener("input", () => {
    writeState({ [key]: control.value, ...(key === "search" && { gene: "" }) }, control.matches("input") ? key : undefined);
    scheduleRender();
  });
}

getElement("search").addEventListener("keydown", ({ key }) => key === "Enter" && navigate({ gene: "" }));

// Each selector's handler gets the closest element that matches it.
const CLICK_HANDLERS = {
  "a[href^='#']": (link) => navigate(parseFragment(link.hash)),
  "[data-row]": (line) => navigate({ gene: geneIds[line.dataset.row] }),
  "[data-sort]"({ dataset: { sort }, ariaSort }) {
    const isDescending = ariaSort ? ariaSort === "ascending" : /^(mean|log2fc)/.test(sort);
    navigate({ sort: isDescending ? `-${sort}` : sort });
  },
  "#previous, #next": (button) => button.ariaDisabled === "false" && navigate({ page: button.value }),
  "#label-gene": (button) => navigate({ labels: `${readState().labels} ${button.value}`.trim(), section: "results" }),
  "[data-export]": (button) => renderQueue.then(() => exportGenes(selection, button.dataset.export)),
  "[data-save]": (button) => savePlot(button.closest("figure"), button.dataset.save),
};

document.addEventListener("click", async (event) => {
  const selector = Object.keys(CLICK_HANDLERS).find((selector) => event.target.closest(selector));
  if (!selector || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const isInTable = event.target.closest("[data-row]");
  await CLICK_HANDLERS[selector](event.target.closest(selector));
  if (isInTable) getElement("gene-plot").scrollIntoView({ block: "nearest" });
});

addEventListener("popstate", () => {
  updateControls();
  scheduleRender();
});
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});

updateControls();
const charts = [...document.querySelectorAll("figure[data-file-stem]")];
await Promise.all(charts.filter((figure) => figure.dataset.fileStem in payload.targets).map(attachChartTargets));
await scheduleRender();
focusSection(readState().section);
setTimeout(getSearchIndex); // so that the first search does not wait for it
