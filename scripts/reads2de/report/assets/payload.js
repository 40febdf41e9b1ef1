// Decodes what payload.py encoded. Large parts are decoded on first use.

const payload = JSON.parse(document.getElementById("payload").textContent);

function memoize(compute) {
  const cache = new Map();
  return (key) => {
    if (!cache.has(key)) cache.set(key, compute(key));
    return cache.get(key);
  };
}

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

async function decodeIntegers({ length, planes }) {
  const bytes = new Uint8Array(await inflate(planes).arrayBuffer());
  const values = new (bytes.length > 4 * length ? Float64Array : Uint32Array)(length);
  for (let start = 0, scale = 1; start < bytes.length; start += length, scale *= 256) {
    for (let i = 0; i < length; i++) values[i] += bytes[start + i] * scale;
  }
  return values;
}

// Both decoders return the midpoint of the code's interval, which never equals a threshold.
function decodeProbability(code) {
  if (code === 0) return NaN;
  const decade = Math.floor((code - 1) / 1800) + 1;
  return (1999.5 - ((code - 1) % 1800)) / 200 / 10 ** decade;
}

function decodeDecimal(code, decimals) {
  if (code < 2) return code ? 0 : NaN;
  return ((code % 2 ? -1 : 1) * (Math.floor(code / 2) - 0.5)) / (2 * 10 ** decimals);
}

// A column has `get(index)` for one value, and `values` for all.
async function decodeColumn(encoded) {
  const codes = await decodeIntegers(encoded);
  const decode = encoded.decimals ? (code) => decodeDecimal(code, encoded.decimals) : decodeProbability;
  const decodeAll = memoize(() => new Float64Array(codes).map(decode));
  return {
    get: (index) => decode(codes[index]),
    get values() {
      return decodeAll();
    },
  };
}

// A "row" is a gene's row in the count table. An "index" is its position in `rows`, or -1.
function invertRows(rows) {
  const indices = new Int32Array(geneIds.length).fill(-1);
  for (let index = 0; index < rows.length; index++) indices[rows[index]] = index;
  return indices;
}

const [geneIds, symbols] = await inflate(payload.genes).json();
const geneMeans = await decodeColumn(payload.means);
const geneClusters = await decodeIntegers(payload.clusters);

const getGeneName = (row) => symbols[row] || geneIds[row];
const getSecondaryName = (row) => (getGeneName(row) === geneIds[row] ? "" : geneIds[row].split("|")[0]);

// A comparison's genes are sorted by p-value, and its columns are named as in the TSV.
const loadComparison = memoize(async (encoded) => {
  const rows = await decodeIntegers(encoded.rows);
  const entries = encoded.columns.map(async ([name, column]) => [name, await decodeColumn(column)]);
  const columns = { __proto__: null, ...Object.fromEntries(await Promise.all(entries)) };
  const getMeans = memoize(() => new Float64Array(rows).map((row) => geneMeans.values[row]));
  columns.mean ??= {
    get: (index) => geneMeans.get(rows[index]),
    get values() {
      return getMeans();
    },
  };
  const isSignificant = await decodeIntegers(encoded.isSignificant);
  return { ...encoded, rows, columns, isSignificant, indices: invertRows(rows) };
});

function getDirection(comparison, index) {
  if (!comparison.columns.log2fc) return "unsigned";
  return comparison.columns.log2fc.get(index) < 0 ? "down" : "up";
}

const countIndices = invertRows(await decodeIntegers(payload.counts.rows));
const loadCountBlock = memoize((block) => decodeIntegers(payload.counts.blocks[block]));

// Resolves to undefined if the page's size limit left out the gene's counts.
async function loadCounts(row) {
  const index = countIndices[row];
  if (index < 0) return undefined;
  const { rowsPerBlock } = payload.counts;
  const block = await loadCountBlock(Math.floor(index / rowsPerBlock));
  const start = (index % rowsPerBlock) * payload.samples.length;
  return [...block.subarray(start, start + payload.samples.length)];
}

const normalizeCounts = (counts) => counts.map((count, sample) => count / payload.sizeFactors[sample]);
