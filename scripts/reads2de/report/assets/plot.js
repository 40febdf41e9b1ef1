// SVG primitives of the interactive plots. Styles are attributes, so a saved plot needs no CSS.

const { colors } = payload;
const PLOT_WIDTH = 440;
const FONT_FAMILY = "Arial, Helvetica, sans-serif";
const FONT_SIZE = 11.5;
const LINE_HEIGHT = 14;
const MAX_LEGEND_ENTRIES = 24;

// In the order of the markers of charts/canvas.py, with a radius of 1.
const MARKER_PATHS = [
  "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0", "M-.9-.9h1.8v1.8h-1.8z", "M0-1.1l1.1 2.1h-2.2z", "M0-1.3l1.3 1.3-1.3 1.3-1.3-1.3z",
  "M0 1.1l1.1-2.1h-2.2z", "M-1.1 0l2.1 1.1v-2.2z", "M1.1 0l-2.1 1.1v-2.2z", "M-.4-1.1h.8v.7h.7v.8h-.7v.7h-.8v-.7h-.7v-.8h.7z",
];

const getLevelStyle = (level) => ({ color: payload.palette[level % payload.palette.length], marker: level % MARKER_PATHS.length });
const createLevelLegend = (levels) => levels.map((label, level) => ({ label, ...getLevelStyle(level) }));

const textContext = document.createElement("canvas").getContext("2d");
textContext.font = `${FONT_SIZE}px ${FONT_FAMILY}`;
const measureText = (text) => textContext.measureText(text).width;

// Breaks after a space, hyphen or underscore if the line has one, and else between characters.
function wrapText(text, maxWidth) {
  const lines = [""];
  for (const character of text) {
    const line = lines.pop();
    if (!line || measureText(line + character) <= maxWidth) lines.push(line + character);
    else {
      const end = line.match(/^.*[ _-]/su)?.[0].length ?? line.length;
      lines.push(line.slice(0, end), line.slice(end) + character);
    }
  }
  return lines;
}

function truncateText(text, maxWidth) {
  const characters = [...text];
  for (let half = Math.min(60, characters.length >> 1); half > 0 && measureText(text) > maxWidth; half--) {
    text = `${characters.slice(0, half).join("")}…${characters.slice(-half).join("")}`;
  }
  return text;
}

function computeRange(values) {
  let [low, high] = [Infinity, -Infinity];
  for (let i = 0; i < values.length; i++) {
    if (values[i] < low) low = values[i];
    if (values[i] > high) high = values[i];
  }
  return low <= high ? [low, high] : [0, 0];
}

// An axis is { label, low, high, ticks: [position, text][] }.
function createLinearAxis(label, low, high) {
  const magnitude = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((step) => (high - low) / step <= 6);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) ticks.push([i * step, formatCompact(i * step + 0)]);
  return { label, low, high, ticks };
}

// For `positions` that are log10(value + offset).
function createLogAxis(label, positions, offset = 0) {
  const [low, high] = computeRange(positions).map((limit, side) => limit + (side ? 0.12 : -0.12));
  const candidates = [[1], [1, 3], [1, 2, 5], [1, 1.5, 2, 3, 4, 5, 7]].map((digits) => {
    const values = [0];
    for (let exponent = offset ? 0 : -1; exponent < high; exponent += 1 + Math.floor((high - low) / 7)) {
      values.push(...digits.map((digit) => digit * 10 ** exponent));
    }
    return values.map((value) => [Math.log10(value + offset), formatCompact(value)]).filter(([x]) => x >= low && x <= high);
  });
  return { label, low, high, ticks: candidates.find((ticks) => ticks.length > 2) ?? candidates.at(-1) };
}

function interpolateColor(stops, fraction) {
  const position = Math.min(Math.max(fraction, 0), 0.9999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(position)).map((hex) => hex.match(/\w\w/g).map((byte) => parseInt(byte, 16)));
  return `rgb(${from.map((channel, i) => Math.round(channel + (to[i] - channel) * (position % 1)))})`;
}

// Parts are laid out from the top down; `height` is the bottom of the last one.
class Plot {
  constructor(title, subtitle, width = PLOT_WIDTH) {
    Object.assign(this, { title, width, height: 0 });
    this.svg = createSvg("svg", { "font-family": FONT_FAMILY, "font-size": FONT_SIZE, fill: colors.text });
    this.svg.append(createSvg("title", {}, `${title}. ${subtitle}`), createSvg("rect", { width: "100%", height: "100%", fill: "#fff" }));
    for (const line of wrapText(title, width * 0.8)) this.drawText(2, (this.height += 16) - 6, line, { "font-size": 13, "font-weight": "bold" });
    for (const line of wrapText(subtitle, width - 8)) this.drawText(2, (this.height += LINE_HEIGHT) - 4, line, { fill: colors.axis });
    this.height += 12;
  }

  draw(tag, attributes, ...children) {
    this.svg.append(createSvg(tag, attributes, ...children));
  }

  // `y` is the vertical centre of the text.
  drawText(x, y, text, attributes = {}) {
    this.draw("text", { x, y: y + 4, ...attributes }, text.replace(/\p{Cc}/gu, " "));
  }

  drawLine(x1, y1, x2, y2, attributes = {}) {
    this.draw("line", { x1, y1, x2, y2, stroke: colors.axis, "stroke-width": 0.8, ...attributes });
  }

  drawMarker(x, y, { color, marker = 0 }, radius = 4) {
    this.draw("path", { d: MARKER_PATHS[marker], fill: color, transform: `translate(${x} ${y}) scale(${radius})` });
  }

  // Adds the plotting area, and sets `toX` and `toY`, which map data to SVG coordinates.
  drawAxes(xAxis, yAxis, height, left = 52) {
    const [top, right, bottom] = [this.height, this.width - 16, this.height + height];
    this.area = { left, top, right, bottom };
    this.toX = (x) => left + ((x - xAxis.low) / (xAxis.high - xAxis.low)) * (right - left);
    this.drawLine(left, bottom, right, bottom);
    for (const [x, text] of xAxis.ticks) {
      this.drawLine(this.toX(x), bottom, this.toX(x), bottom + 4);
      this.drawText(this.toX(x), bottom + 13, text, { "text-anchor": "middle" });
    }
    this.drawText((left + right) / 2, bottom + 30, xAxis.label, { "text-anchor": "middle" });
    this.height = bottom + 42;
    if (!yAxis) return;
    this.toY = (y) => bottom - ((y - yAxis.low) / (yAxis.high - yAxis.low)) * height;
    this.drawLine(left, top, left, bottom);
    for (const [y, text] of yAxis.ticks) {
      this.drawLine(left - 4, this.toY(y), left, this.toY(y));
      this.drawText(left - 7, this.toY(y), text, { "text-anchor": "end" });
    }
    this.drawText(0, 0, yAxis.label, { "text-anchor": "middle", transform: `translate(9 ${top + height / 2}) rotate(-90)` });
  }

  drawLegend(entries) {
    if (entries.length > MAX_LEGEND_ENTRIES) {
      entries = [...entries.slice(0, MAX_LEGEND_ENTRIES - 1), { label: `and ${entries.length - MAX_LEGEND_ENTRIES + 1} more`, color: "none" }];
    }
    const labels = entries.map(({ label }) => truncateText(label, this.width - 30));
    const widths = labels.map((label) => measureText(label) + 28);
    let x = Math.max(8, (this.width - widths.reduce((sum, width) => sum + width, 0)) / 2 + 14);
    entries.forEach((entry, i) => {
      if (i && x + widths[i] > this.width + 16) [x, this.height] = [8, this.height + LINE_HEIGHT];
      this.drawMarker(x, this.height + 8, entry);
      this.drawText(x + 9, this.height + 8, labels[i]);
      x += widths[i];
    });
    this.height += LINE_HEIGHT + 4;
  }

  drawColorBar(stops, [low, high], label) {
    const [left, y] = [this.width / 2 + 30, this.height + 8];
    for (let step = 0; step < 24; step++) {
      this.draw("rect", { x: left + step * 4, y: y - 4, width: 4.3, height: 8, fill: interpolateColor(stops, step / 23) });
    }
    this.drawText(left - 5, y, `${truncateText(label, left - 60)}:  ${formatCompact(low)}`, { "text-anchor": "end" });
    this.drawText(left + 101, y, formatCompact(high));
    this.height += LINE_HEIGHT + 4;
  }

  // Puts each [index, text] at the offset from (xs[index], ys[index]) that covers the least.
  drawPointLabels(xs, ys, labels) {
    const { left, top, right, bottom } = this.area;
    const cellKey = (x, y) => (y >> 2) * 256 + (x >> 2);
    const costs = new Uint8Array(cellKey(0, bottom + 8));
    for (let i = 0; i < xs.length; i++) costs[cellKey(xs[i], ys[i])] = 1;
    const listCells = (x, y, width) => [-4, 0, 4].flatMap((dy) => Array.from({ length: width / 4 + 2 }, (_, i) => cellKey(x + 4 * i, y + dy)));
    for (const [index, label] of labels) {
      const text = truncateText(label, 120);
      const width = measureText(text) * 0.9;
      const candidates = [7, -7, 20, -20, 38, -38].flatMap((dx) =>
        [0, -12, 12, -24, 24, -36, 36].map((dy) => {
          const [x, y] = [xs[index] + dx - (dx < 0 ? width : 0), ys[index] + dy];
          const isInside = x > left + 2 && x + width < right + 14 && y > top - 4 && y < bottom - 6;
          const overlap = listCells(x, y, width).reduce((sum, cell) => sum + (costs[cell] ?? 0), 0);
          return { x, y, dx, dy, cost: (isInside ? 0 : 1e6) + overlap * 20 + Math.hypot(dx, dy) };
        }),
      );
      const { x, y, dx, dy } = candidates.reduce((best, candidate) => (candidate.cost < best.cost ? candidate : best));
      if (dy || Math.abs(dx) > 7) this.drawLine(xs[index], ys[index], xs[index] + dx - Math.sign(dx) * 2, y, { "stroke-width": 0.5 });
      this.drawText(x, y, text, { "font-size": FONT_SIZE * 0.9, class: "point-label" });
      for (const cell of listCells(x - 2, y, width + 2)) costs[cell] = 100;
    }
  }

  // Replaces the content of the figure `id`. See explorer.js for `targets`.
  show(id, fileStem, targets) {
    const container = getElement(id).querySelector(".plot");
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);
    container.replaceChildren(this.svg);
    container.setAttribute("aria-label", this.title);
    getElement(id).dataset.fileStem = fileStem;
    setTargets(container, { width: this.width, ...targets });
  }
}
