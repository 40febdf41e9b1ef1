// Creates elements and formats numbers. Strings become text nodes, never markup.

const getElement = (id) => document.getElementById(id);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const createNumberCell = (text, className = "") => createHtml("td", { class: `number ${className}` }, text);

// A link that applies `changes` to the page's state.
const createStateLink = (changes, ...children) => createHtml("a", { href: `#${new URLSearchParams(changes)}` }, ...children);
const createGeneLink = (row) => createStateLink({ gene: geneIds[row], section: "gene-panel" }, getGeneName(row));

const formatInteger = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const formatCompact = (value) => compactFormat.format(value).replace("K", "k").replace("-", "−");
const formatDecimal = (value) => (value >= 100 ? formatInteger(value) : value.toFixed(1));
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatSigned = (value) => (isNaN(value) ? "" : (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2));

function formatProbability(value) {
  if (isNaN(value)) return "";
  if (value < 1e-300) return "<1e-300";
  return value >= 0.001 ? value.toPrecision(3) : value.toExponential(2);
}

function describeResult({ columns, effects }, index) {
  const log2fc = columns.log2fc ? `${effects.length ? "largest " : ""}log2 FC ${formatSigned(columns.log2fc.get(index))}, ` : "";
  return `${log2fc}FDR ${formatProbability(columns.fdr.get(index)) || "not computed"}`;
}

function createCallLabel(comparison, index) {
  if (!comparison.isSignificant[index]) return createHtml("span", {}, "–");
  const direction = getDirection(comparison, index);
  return createHtml("b", { class: direction }, { up: "▲ up", down: "▼ down", unsigned: "● differs" }[direction]);
}
