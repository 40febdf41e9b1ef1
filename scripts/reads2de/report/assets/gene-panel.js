// One gene: its counts by condition, and its result in every comparison.

function drawSubjectLines(plot, xs, ys) {
  const samples = [...payload.samples.keys()].sort((a, b) => ys[a] - ys[b]);
  for (const group of Map.groupBy(samples, (sample) => payload.subjects[sample]).values()) {
    const points = group.map((sample) => `${xs[sample]},${ys[sample]}`).join(" ");
    plot.draw("polyline", { points, fill: "none", stroke: colors.other, "stroke-width": 0.8 });
  }
}

function renderCountPlot(row, counts, subtitle) {
  const { levels, condition, subjects } = payload;
  const plot = new Plot(getSecondaryName(row) ? `${getGeneName(row)} (${getSecondaryName(row)})` : getGeneName(row), subtitle, 360);
  const values = normalizeCounts(counts);
  const labels = levels.map((level) => wrapText(level, 140));
  const heights = labels.map((lines) => Math.max(lines.length * LINE_HEIGHT + 6, Math.min(70, 190 / levels.length)));
  let bottom = plot.height;
  const centers = heights.map((height) => (bottom += height) - height / 2);
  const left = Math.max(...labels.flat().map(measureText)) + 12;
  const toPosition = (value) => Math.log10(value + 1);
  plot.drawAxes(createLogAxis("Normalized count (log scale)", values.map(toPosition), 1), null, bottom - plot.height, left);

  const drawnCounts = levels.map(() => 0);
  const xs = values.map((value) => plot.toX(toPosition(value)));
  const ys = condition.map((level) => centers[level] + (((drawnCounts[level]++ * 0.382 + 0.5) % 1) - 0.5) * heights[level] * 0.45);
  if (subjects) drawSubjectLines(plot, xs, ys);
  computeConditionMeans(values).forEach((mean, level) => {
    const [x, y, lines] = [plot.toX(toPosition(mean)), centers[level], labels[level]];
    plot.drawLine(x, y - heights[level] / 3, x, y + heights[level] / 3, { stroke: colors.text, "stroke-width": 1.5 });
    lines.forEach((line, i) => plot.drawText(left - 8, y + (i - (lines.length - 1) / 2) * LINE_HEIGHT, line, { "text-anchor": "end" }));
  });
  condition.forEach((level, sample) => plot.drawMarker(xs[sample], ys[sample], getLevelStyle(level), values.length > 60 ? 2.4 : 3.8));
  const describe = (sample) =>
    `${describeSample(sample)}${subjects ? `, subject ${subjects[sample]}` : ""}: ` +
    `${formatDecimal(values[sample])} normalized, ${formatInteger(counts[sample])} raw`;
  plot.show("gene-plot", `gene-${getGeneName(row).replace(/[^\w.-]+/g, "-")}`, { xs, ys, describe });
}

// A joint test gets an extra row for each condition's fold change.
function createResultRows(comparison, row, selectedKey) {
  const { columns, indices, effects } = comparison;
  const index = indices[row];
  if (index < 0) return [];
  const createRow = (attributes, label, ...cells) => createHtml("tr", attributes, createHtml("td", { class: "text" }, ...label), ...cells);
  return [
    createRow(
      { "aria-current": comparison.key === selectedKey },
      comparison.title ? [comparison.title, " ", createHtml("span", {}, comparison.label)] : [comparison.label],
      createNumberCell(effects.length ? "" : formatSigned(columns.log2fc?.get(index))),
      createNumberCell(formatProbability(columns.fdr.get(index))),
      createHtml("td", {}, createCallLabel(comparison, index)),
    ),
    ...effects.map(([column, label]) =>
      createRow(
        { class: "effect" },
        [createHtml("span", {}, label)],
        createNumberCell(formatSigned(columns[column].get(index))),
        createHtml("td", { colspan: 2 }),
      ),
    ),
  ];
}

let panelRequestId = 0;

// Decodes every comparison, so it runs after the render, and yields to input between them.
async function renderGeneResults(row, selected, requestId) {
  const rows = [];
  for (const encoded of payload.comparisons) rows.push(...createResultRows(await loadComparison(encoded), row, selected.key));
  if (requestId !== panelRequestId) return;
  getElement("gene-results").querySelector("tbody").replaceChildren(...rows);
  getElement("gene-results").hidden = !rows.length;
}

async function renderGenePanel(row, comparison) {
  const requestId = ++panelRequestId;
  const counts = row === undefined ? undefined : await loadCounts(row);
  if (requestId !== panelRequestId) return;
  getElement("gene-results").hidden = true;
  getElement("gene-plot").hidden = !counts;
  getElement("gene-status").textContent =
    row === undefined ? "No gene is selected." : counts ? "" : `The counts of ${getGeneName(row)} are in normalized_counts.tsv.`;
  getElement("label-gene").hidden = row === undefined || comparison.indices[row] < 0;
  if (row === undefined) return;
  getElement("label-gene").value = /[\s,;"]/.test(getGeneName(row)) ? geneIds[row] : getGeneName(row);
  const index = comparison.indices[row];
  if (counts) renderCountPlot(row, counts, `${comparison.name}; ${index < 0 ? comparison.absentReason : describeResult(comparison, index)}`);
  renderQueue.then(() => renderGeneResults(row, comparison, requestId));
}
