// Copies or downloads the selected genes, and saves plots.

// As core/tsv.py does: an apostrophe keeps a spreadsheet from evaluating the text.
const escapeFormula = (text) => text.replace(/^('*[=+\-@\t\r])/, "'$1");

function formatTextCell(text) {
  const escaped = escapeFormula(text);
  return /["\t\r\n]/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

function formatNumberCell(name, value) {
  if (isNaN(value)) return "";
  if (name === "p_value" || name === "fdr") return value < 1e-300 ? "0" : value.toPrecision(3);
  return value.toFixed(name === "mean" ? 1 : 3);
}

function formatTable({ comparison: { rows, columns }, indices }) {
  const names = ["mean", ...Object.keys(columns).filter((name) => name !== "mean")];
  const lines = indices.map((index) => [
    ...[geneIds, symbols].map((values) => formatTextCell(values[rows[index]])),
    ...names.map((name) => formatNumberCell(name, columns[name].get(index))),
  ]);
  return [["gene", "symbol", ...names].map(formatTextCell), ...lines].map((cells) => `${cells.join("\t")}\n`).join("");
}

function downloadBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  createHtml("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// `format` is "ids", "names" or "table", which are copied, or "file".
async function exportGenes(selection, format) {
  const { comparison, indices } = selection;
  if (format === "file") return downloadBlob(new Blob([formatTable(selection)]), `genes-${comparison.key}.tsv`);
  const getText = format === "ids" ? (row) => geneIds[row] : getGeneName;
  const text = format === "table" ? formatTable(selection) : indices.map((index) => escapeFormula(getText(comparison.rows[index]))).join("\n");
  try {
    await navigator.clipboard.writeText(text);
    getElement("export-status").textContent = `Copied ${formatCount(indices.length, "gene")}.`;
  } catch {
    getElement("export-status").textContent = "The browser denied access to the clipboard. Download the TSV instead.";
  }
}

function getSvgSource(figure) {
  const svg = figure.querySelector("svg")?.cloneNode(true);
  if (!svg) return Uint8Array.from(atob(figure.querySelector("img").src.split(",")[1]), (byte) => byte.charCodeAt(0));
  const { width, height } = svg.viewBox.baseVal;
  return new XMLSerializer().serializeToString(populateElement(svg, { width, height }, []));
}

const PNG_SCALE = 4; // 384 dpi

async function savePlot(figure, format) {
  let blob = new Blob([getSvgSource(figure)], { type: "image/svg+xml" });
  if (format === "png") {
    const image = createHtml("img", { src: URL.createObjectURL(blob) });
    await image.decode();
    const canvas = createHtml("canvas", { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    URL.revokeObjectURL(image.src);
    blob = await new Promise((resolve) => canvas.toBlob(resolve));
  }
  downloadBlob(blob, `${figure.dataset.fileStem}.${format}`);
}
