// The plots with a point or column per sample: the PCA and the heat map.

const HEAT_MAP_COLORS = [colors.down, "#f7f7f7", colors.up];
const GRADIENT_COLORS = ["#f0d24b", "#2a9d8f", "#33206b"];
const HEAT_MAP_COLOR_COUNT = 33;
const PRIOR_COUNT = 10;

const getCondition = (sample) => payload.levels[payload.condition[sample]];
const describeSample = (sample) => `${payload.samples[sample]} (${getCondition(sample)})`;
const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const computeConditionMeans = (values) =>
  payload.levels.map((_, level) => computeMean(values.filter((_, sample) => payload.condition[sample] === level)));

// A numeric column with more values than the palette has colours gets a gradient.
function getSampleStyles(column, values) {
  const levels = column === "condition" ? payload.levels : [...new Set(values)];
  const isNumeric = column !== "condition" && levels.every((value) => value !== "" && isFinite(value));
  if (isNumeric && levels.length > payload.palette.length) {
    const [low, high] = computeRange(values.map(Number));
    return {
      styles: values.map((value) => ({ color: interpolateColor(GRADIENT_COLORS, (value - low) / (high - low)) })),
      drawKey: (plot) => plot.drawColorBar(GRADIENT_COLORS, [low, high], column),
    };
  }
  if (isNumeric) levels.sort((a, b) => a - b);
  return {
    styles: values.map((value) => getLevelStyle(levels.indexOf(value))),
    drawKey: (plot) => plot.drawLegend(createLevelLegend(levels.map((level) => level || "(empty)"))),
  };
}

function renderPca(selectedColumn) {
  const [column, values] = payload.sampleColumns.find(([name]) => name === selectedColumn) ?? payload.sampleColumns[0];
  const { styles, drawKey } = getSampleStyles(column, values);
  for (const { name, title, scores, axisLabels, labelledSamples } of payload.pca) {
    const plot = new Plot(title, `Coloured by ${column}`, 384);
    const [xAxis, yAxis] = scores.map((component, i) => {
      const [low, high] = computeRange(component);
      const margin = (high - low) * 0.1 || 1;
      return createLinearAxis(axisLabels[i], low - margin, high + margin);
    });
    plot.drawAxes(xAxis, yAxis, 250);
    const [xs, ys] = [scores[0].map(plot.toX), scores[1].map(plot.toY)];
    styles.forEach((style, sample) => plot.drawMarker(xs[sample], ys[sample], style, styles.length > 60 ? 2.8 : 4));
    plot.drawPointLabels(xs, ys, labelledSamples.map((sample) => [sample, payload.samples[sample]]));
    drawKey(plot);
    const describe = (sample) => describeSample(sample) + (column === "condition" ? "" : `, ${column}: ${values[sample]}`);
    plot.show(name, name, { xs, ys, describe });
  }
}

// Returns the first genes of the table, grouped by the condition in which they peak.
async function loadHeatMapGenes({ comparison, indices }) {
  const rows = indices.map((index) => comparison.rows[index]).filter((row) => countIndices[row] >= 0);
  const genes = rows.slice(0, payload.heatMapGeneCount).map(async (row) => {
    const normalized = normalizeCounts(await loadCounts(row));
    const expression = normalized.map((count) => Math.log2(count + PRIOR_COUNT));
    const mean = computeMean(expression);
    const ratios = expression.map((value) => value - mean);
    const means = computeConditionMeans(ratios);
    const peak = Math.max(...means);
    return { row, normalized, ratios, peak, peakLevel: means.indexOf(peak) };
  });
  return (await Promise.all(genes)).sort((a, b) => a.peakLevel - b.peakLevel || b.peak - a.peak);
}

function renderHeatMap(selection, genes) {
  getElement("heat-map").hidden = !genes.length;
  if (!genes.length) return;
  const samples = [...payload.samples.keys()].sort((a, b) => payload.condition[a] - payload.condition[b]);
  const plot = new Plot(`Expression of the table's first ${formatCount(genes.length, "gene")}`, describeSelection(selection));
  const names = genes.map(({ row }) => truncateText(getGeneName(row), 130));
  const [left, top] = [Math.max(...names.map(measureText)) + 8, plot.height + 16];
  const [cellWidth, cellHeight] = [(plot.width - 4 - left) / samples.length, LINE_HEIGHT];
  const getX = (column) => left + (column + 0.5) * cellWidth;
  const getY = (geneIndex) => top + (geneIndex + 0.5) * cellHeight;

  payload.levels.forEach((_, level) => {
    const start = samples.findIndex((sample) => payload.condition[sample] === level);
    const width = payload.condition.filter((value) => value === level).length * cellWidth;
    plot.draw("rect", { x: left + start * cellWidth, y: top - 9, width, height: 7, fill: getLevelStyle(level).color });
    if (width > 6) plot.drawMarker(left + start * cellWidth + width / 2, top - 16, getLevelStyle(level), 3);
  });
  const extremes = genes.map(({ ratios }) => Math.max(...ratios.map(Math.abs))).sort((a, b) => a - b);
  const limit = extremes[Math.floor(extremes.length * 0.75)] || 1;
  const paths = Array(HEAT_MAP_COLOR_COUNT).fill("");
  genes.forEach(({ ratios }, geneIndex) => {
    plot.drawText(left - 5, getY(geneIndex), names[geneIndex], { "text-anchor": "end" });
    samples.forEach((sample, column) => {
      const color = Math.round(((Math.max(-1, Math.min(ratios[sample] / limit, 1)) + 1) / 2) * (paths.length - 1));
      const [x, width] = [left + column * cellWidth, cellWidth].map((value) => value.toFixed(2));
      paths[color] += `M${x} ${top + geneIndex * cellHeight}h${width}v${cellHeight}h-${width}z`;
    });
  });
  paths.forEach((d, color) => {
    if (d) plot.draw("path", { d, fill: interpolateColor(HEAT_MAP_COLORS, color / (paths.length - 1)), "shape-rendering": "crispEdges" });
  });
  plot.height = top + genes.length * cellHeight + 5;
  if (cellWidth >= 12) {
    const labels = samples.map((sample) => truncateText(payload.samples[sample], 110));
    labels.forEach((label, column) =>
      plot.drawText(0, 0, label, { "text-anchor": "end", transform: `translate(${getX(column)} ${plot.height}) rotate(-90)` }),
    );
    plot.height += Math.max(...labels.map(measureText)) + 4;
  }
  plot.drawColorBar(HEAT_MAP_COLORS, [-limit, limit], "log2 ratio to gene mean");
  plot.drawLegend(createLevelLegend(payload.levels));

  const getGene = (index) => genes[Math.floor(index / samples.length)];
  plot.show("heat-map", `heat-map-${selection.comparison.key}`, {
    xs: genes.flatMap(() => samples.map((_, column) => getX(column))),
    ys: genes.flatMap((_, geneIndex) => samples.map(() => getY(geneIndex))),
    columnCount: samples.length,
    maxDistance: cellWidth / 2 + 20,
    getRow: (index) => getGene(index).row,
    describe(index) {
      const [{ row, normalized }, sample] = [getGene(index), samples[index % samples.length]];
      return `${getGeneName(row)} in ${describeSample(sample)}: ${formatDecimal(normalized[sample])}`;
    },
  });
}
