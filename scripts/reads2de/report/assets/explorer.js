// Identifies the points, bars and cells of any plot, by pointer and by keyboard.

const MAX_POINTER_DISTANCE = 14;
const explorers = new WeakMap();

// `targets` has `xs` and `ys` in a coordinate system of `width`, and `describe(index)`. Optional:
// `getRow(index)` for a gene to open, and `columnCount` if the targets form a grid.
function setTargets(container, targets) {
  if (!explorers.has(container)) attachExplorer(container);
  explorers.set(container, { ...targets, index: -1 });
}

function hideTooltip() {
  getElement("tooltip").hidden = getElement("target-marker").hidden = true;
}

function showTarget(container, index) {
  const explorer = Object.assign(explorers.get(container), { index });
  container.style.cursor = index >= 0 && explorer.getRow ? "pointer" : "";
  if (index < 0) return hideTooltip();
  const box = container.getBoundingClientRect();
  const scale = box.width / explorer.width;
  const [x, y] = [box.left + explorer.xs[index] * scale, scrollY + box.top + explorer.ys[index] * scale];
  const [tooltip, marker] = [getElement("tooltip"), getElement("target-marker")];
  tooltip.hidden = marker.hidden = false;
  tooltip.textContent = explorer.describe(index);
  Object.assign(marker.style, { left: `${x}px`, top: `${y}px` });
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(0, Math.min(x + 10, document.body.clientWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${y - tooltip.offsetHeight - 10}px`;
}

function findNearestTarget(container, { clientX, clientY }) {
  const { xs, ys, width, maxDistance = MAX_POINTER_DISTANCE } = explorers.get(container);
  const box = container.getBoundingClientRect();
  const [x, y] = [clientX - box.left, clientY - box.top].map((offset) => (offset * width) / box.width);
  let [nearest, minDistance] = [-1, maxDistance ** 2];
  for (let index = 0; index < xs.length; index++) {
    const distance = (xs[index] - x) ** 2 + (ys[index] - y) ** 2;
    if (distance < minDistance) [nearest, minDistance] = [index, distance];
  }
  return nearest;
}

function openTarget(container) {
  const { index, getRow } = explorers.get(container);
  if (index < 0 || !getRow) return;
  hideTooltip();
  navigate({ gene: geneIds[getRow(index)], section: "gene-panel" });
}

function attachExplorer(container) {
  container.tabIndex = 0;
  container.setAttribute("role", "application");
  container.setAttribute("aria-describedby", "plot-help");
  container.addEventListener("pointermove", (event) => showTarget(container, findNearestTarget(container, event)));
  container.addEventListener("click", (event) => {
    showTarget(container, findNearestTarget(container, event));
    openTarget(container);
  });
  container.addEventListener("mouseleave", hideTooltip);
  container.addEventListener("blur", hideTooltip);
  container.addEventListener("keydown", (event) => {
    const { index, xs, columnCount = 1 } = explorers.get(container);
    const steps = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: columnCount, ArrowUp: -columnCount, Home: -Infinity, End: Infinity };
    if (event.key === "Enter") openTarget(container);
    if (event.key === "Escape") hideTooltip();
    if (!(event.key in steps) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = index < 0 && event.key !== "End" ? 0 : index + steps[event.key];
    showTarget(container, Math.min(Math.max(next, 0), xs.length - 1));
  });
}

// The charts that matplotlib drew have their targets in the payload.
async function attachChartTargets(figure) {
  const { width, labels, columnCount, maxDistance, ...encoded } = payload.targets[figure.dataset.fileStem];
  const [xs, ys] = await Promise.all([encoded.xs, encoded.ys].map(decodeIntegers));
  const rows = encoded.rows && (await decodeIntegers(encoded.rows));
  const content = rows
    ? { describe: (index) => getGeneName(rows[index]), getRow: (index) => rows[index] }
    : { describe: (index) => labels[index] };
  setTargets(figure.querySelector(".plot"), { width, xs, ys, columnCount, maxDistance, ...content });
}
