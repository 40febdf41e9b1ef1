// The volcano plot, MA plot and p-value histogram of the selected comparison.

const MAX_POINT_LABELS = 60;

// Without a filter, the significant genes are coloured; with one, the genes that pass it.
function groupGenes({ comparison, passes, filterText }) {
  const isColored = filterText ? passes : comparison.isSignificant;
  const log2fc = comparison.columns.log2fc?.values;
  const createGroup = (label, color) => ({ label, color, indices: [] });
  const other = createGroup(filterText ? "other" : "not significant", colors.other);
  const down = createGroup("down", colors.down);
  const up = createGroup(log2fc ? "up" : filterText ? "pass the filter" : "significant", colors.up);
  for (let index = 0; index < isColored.length; index++) {
    (!isColored[index] ? other : log2fc?.[index] < 0 ? down : up).indices.push(index);
  }
  return log2fc ? [other, down, up] : [other, up];
}

// One path of round dots, without those that fall on the same pixel.
function drawPoints(plot, xs, ys, indices, color, size) {
  const isOccupied = new Uint8Array(plot.width * Math.ceil(plot.height));
  let path = "";
  for (const index of indices) {
    const pixel = Math.floor(ys[index]) * plot.width + Math.floor(xs[index]);
    if (isOccupied[pixel] !== 0) continue;
    isOccupied[pixel] = 1;
    path += `M${Math.round(xs[index] * 10) / 10} ${Math.round(ys[index] * 10) / 10}h.01`;
  }
  plot.draw("path", { d: path, stroke: color, "stroke-width": size, "stroke-linecap": "round" });
}

// The genes in the "Label" field, else those searched for, else the top coloured genes.
function selectLabelledGenes(selection, groups, labelQuery) {
  const { comparison, search } = selection;
  const requested = labelQuery.trim() ? searchGenes(labelQuery) : search;
  const matches = [...requested.exact].map((row) => comparison.indices[row]);
  const tested = matches.filter((index) => index >= 0);
  const missing = [...requested.unknown, ...[...requested.exact].filter((row) => comparison.indices[row] < 0).map(getGeneName)];
  if (requested.partial.size && !requested.exact.size) missing.push(...requested.tokens);
  getElement("label-status").textContent = !labelQuery.trim() ? "" : [
    missing.length ? `Not in this comparison: ${missing.slice(0, 20).join(", ")}${missing.length > 20 ? ", …" : "."}` : "",
    tested.length > MAX_POINT_LABELS ? `The first ${MAX_POINT_LABELS} are labelled.` : "",
  ].join(" ");
  if (labelQuery.trim() || (tested.length && tested.length <= MAX_POINT_LABELS)) return tested.slice(0, MAX_POINT_LABELS);
  const colored = groups.slice(1).flatMap(({ indices }) => indices.slice(0, payload.labelCount));
  return colored.sort((a, b) => a - b).slice(0, payload.labelCount);
}

// Each dimension is [positions, axis].
const getDimensions = memoize(({ columns, log2fcLabel }) => {
  const logP = columns.p_value.values.map((p) => -Math.log10(Math.max(p || 1, 1e-300)));
  const logMean = columns.mean.values.map((mean) => Math.log10(Math.max(mean, 0.1)));
  const createLog2fcDimension = (column, label) => {
    const limit = 1.08 * Math.max(1, ...computeRange(column.values).map(Math.abs));
    return [column.values.map((value) => value || 0), createLinearAxis(label, -limit, limit)];
  };
  const log2fc = columns.log2fc && createLog2fcDimension(columns.log2fc, log2fcLabel);
  return {
    logP: [logP, createLinearAxis("−log10 p-value", 0, 1.08 * Math.max(computeRange(logP)[1], 1))],
    logMean: [logMean, createLogAxis("Mean normalized count", logMean)],
    log2fc,
    shrunk: columns.log2fc_shrunk ? createLog2fcDimension(columns.log2fc_shrunk, "Shrunken log2 fold change") : log2fc,
  };
});

function renderGenePlots(selection, labelQuery) {
  const { comparison, filterText, search } = selection;
  const groups = groupGenes(selection);
  const labelled = selectLabelledGenes(selection, groups, labelQuery);
  const hasRequest = Boolean(labelQuery.trim() || search.exact.size);
  const marked = [...(labelQuery.trim() ? labelled : []), ...[...search.exact].map((row) => comparison.indices[row]).filter((index) => index >= 0)];

  function renderScatter(id, title, [xValues, xAxis], [yValues, yAxis], labels) {
    const plot = new Plot(title, `${comparison.name}; ${filterText || `FDR ≤ ${payload.fdrThreshold}`}`);
    plot.drawAxes(xAxis, yAxis, 260);
    const [xs, ys] = [xValues.map(plot.toX), yValues.map(plot.toY)];
    for (const { indices, color } of groups) drawPoints(plot, xs, ys, indices, color, indices.length > 150 ? 2.6 : 4.6);
    if (yAxis.low < 0) plot.drawLine(plot.area.left, plot.toY(0), plot.area.right, plot.toY(0));
    if (hasRequest) drawPoints(plot, xs, ys, marked, colors.text, marked.length > 150 ? 2.6 : 4.6);
    plot.drawPointLabels(xs, ys, labels.map((index) => [index, getGeneName(comparison.rows[index])]));
    const legend = [...groups.slice(1), groups[0]].map(({ label, color, indices }) => ({ label: `${formatInteger(indices.length)} ${label}`, color }));
    plot.drawLegend(hasRequest ? [...legend, { label: "selected", color: colors.text }] : legend);
    const getRow = (index) => comparison.rows[index];
    const describe = (index) => `${getGeneName(getRow(index))}: ${describeResult(comparison, index)}`;
    plot.show(id, `${id}-${comparison.key}`, { xs, ys, describe, getRow });
  }

  const { logP, logMean, log2fc, shrunk } = getDimensions(comparison);
  getElement("volcano").hidden = !log2fc;
  if (!log2fc) return renderScatter("ma", "Significance by expression", logMean, logP, labelled);
  renderScatter("volcano", "Volcano plot", log2fc, logP, labelled);
  renderScatter("ma", "MA plot", logMean, shrunk, hasRequest ? labelled : []);
}

function renderHistogram(comparison) {
  const counts = Array(20).fill(0);
  for (const p of comparison.columns.p_value.values) if (p >= 0) counts[Math.floor(p * 20)]++;
  const plot = new Plot("P-values", comparison.name, 384);
  plot.drawAxes(createLinearAxis("P-value", 0, 1), createLinearAxis("Genes", 0, 1.05 * Math.max(...counts, 5)), 226);
  const { left, right, bottom } = plot.area;
  const width = (right - left) / 20;
  counts.forEach((count, bin) =>
    plot.draw("rect", { x: left + bin * width + 0.5, y: plot.toY(count), width: width - 1, height: bottom - plot.toY(count), fill: colors.bar }),
  );
  const uniformY = plot.toY(counts.reduce((sum, count) => sum + count) / 20);
  plot.drawLine(left, uniformY, right, uniformY, { "stroke-dasharray": "4 3", stroke: colors.text });
  plot.show("p-values", `p-values-${comparison.key}`, {
    xs: counts.map((_, bin) => left + (bin + 0.5) * width),
    ys: counts.map(plot.toY),
    describe: (bin) => `${bin / 20} to ${(bin + 1) / 20}: ${formatCount(counts[bin], "gene")}`,
  });
}
