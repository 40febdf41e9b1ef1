// Selects and sorts the genes of a comparison that match the search and the filter.

// As in analysis/gene_names.py: in other IDs, such as SPAC212.11, the dot is part of the name.
const stripVersion = (name) => name.replace(/^(ens[a-z]*g\d+|[nx][mr]_\d+)\.\d+$/, "$1");

const getSearchIndex = memoize(() => {
  const texts = geneIds.map((id, row) => `${id}|${symbols[row]}`.toLowerCase());
  const rowsByName = new Map();
  texts.forEach((text, row) => {
    for (const part of text.split(/[|,;] ?/)) {
      const name = part.includes(".") ? stripVersion(part) : part;
      const rows = rowsByName.get(name);
      if (!rows) rowsByName.set(name, [row]);
      else if (rows.at(-1) !== row) rows.push(row);
    }
  });
  return { texts, rowsByName, rowsById: new Map(geneIds.map((id, row) => [id, row])) };
});

function findExactRows(token) {
  const { rowsById, rowsByName } = getSearchIndex();
  if (token.includes("|") && rowsById.has(token)) return [rowsById.get(token)];
  return rowsByName.get(stripVersion(token.toLowerCase())) ?? [];
}

// A list matches complete names only. A single token also matches substrings.
function searchGenes(query) {
  const text = query.trim();
  const isOneName = text && findExactRows(text).length > 0;
  const tokens = isOneName ? [text] : [...new Set(text.match(/[^\s,;"]+/g))];
  const exact = new Set(tokens.flatMap(findExactRows));
  const partial = new Set();
  if (tokens.length === 1) {
    const substring = tokens[0].toLowerCase();
    getSearchIndex().texts.forEach((names, row) => names.includes(substring) && !exact.has(row) && partial.add(row));
  }
  const unknown = partial.size ? [] : tokens.filter((token) => !findExactRows(token).length);
  return { tokens, exact, partial, unknown };
}

// Thresholds are rounded to the precision at which payload.py keeps comparisons exact.
function parseFilter(state, comparison) {
  const parse = (text, round) => (text.trim() && isFinite(text) ? Number(round(Math.abs(text))) : undefined);
  const isSigned = Boolean(comparison.columns.log2fc);
  return {
    fdr: parse(state.fdr, (value) => value.toPrecision(3)),
    log2fc: isSigned ? parse(state.log2fc, (value) => value.toFixed(3)) : undefined,
    mean: parse(state.mean, (value) => value.toFixed(1)),
    direction: isSigned && ["up", "down"].includes(state.direction) ? state.direction : undefined,
    cluster: parse(state.cluster, Math.round),
  };
}

function describeFilter({ fdr, log2fc, mean, direction, cluster }) {
  return [
    fdr !== undefined && `FDR ≤ ${fdr}`,
    log2fc !== undefined && `|log2 FC| ≥ ${log2fc}`,
    mean !== undefined && `mean count ≥ ${mean}`,
    direction && `${direction} only`,
    cluster !== undefined && `cluster ${cluster}`,
  ]
    .filter(Boolean)
    .join(", ");
}

// Returns 1 for each index of `comparison` that passes `filter`.
function applyFilter({ rows, columns }, filter) {
  const passes = new Uint8Array(rows.length).fill(1);
  const applyCondition = (key, values, predicate) => {
    if (filter[key] === undefined) return;
    for (let index = 0; index < rows.length; index++) passes[index] &= predicate(values[index]);
  };
  applyCondition("fdr", columns.fdr.values, (value) => value <= filter.fdr);
  applyCondition("log2fc", columns.log2fc?.values, (value) => Math.abs(value) >= filter.log2fc);
  applyCondition("mean", columns.mean.values, (value) => value >= filter.mean);
  applyCondition("direction", columns.log2fc?.values, (value) => (filter.direction === "up" ? value >= 0 : value < 0));
  applyCondition("cluster", rows, (row) => geneClusters[row] === filter.cluster);
  return passes;
}

// `sort` is "gene" or a column's name, after "-" for descending order. Missing values come last.
const getSorter = memoize((comparison) =>
  memoize((sort) => {
    const indices = Array.from(comparison.rows.keys());
    const [sign, name] = sort.startsWith("-") ? [-1, sort.slice(1)] : [1, sort];
    if (name === "gene") {
      const { compare } = new Intl.Collator("en", { numeric: true });
      return indices.sort((a, b) => sign * compare(getGeneName(comparison.rows[a]), getGeneName(comparison.rows[b])));
    }
    const keys = comparison.columns[name]?.values.map((value) => (isNaN(value) ? Number.MAX_VALUE : sign * value));
    return keys ? indices.sort((a, b) => keys[a] - keys[b]) : indices;
  }),
);

function selectGenes(comparison, state) {
  const filter = parseFilter(state, comparison);
  const passes = applyFilter(comparison, filter);
  const search = searchGenes(state.search);
  let indices = getSorter(comparison)(state.sort).filter((index) => passes[index]);
  if (search.tokens.length) {
    const isExact = (index) => search.exact.has(comparison.rows[index]);
    indices = indices.filter((index) => isExact(index) || search.partial.has(comparison.rows[index]));
    if (!state.sort) indices.sort((a, b) => isExact(b) - isExact(a));
  }
  const matches = [...search.exact, ...search.partial];
  return {
    comparison,
    indices,
    passes,
    search,
    filterText: describeFilter(filter),
    untestedRows: matches.filter((row) => comparison.indices[row] < 0),
    hiddenRows: matches.filter((row) => passes[comparison.indices[row]] === 0),
  };
}

function describeSelection({ comparison, filterText, search: { tokens } }) {
  const searchText = tokens.length > 3 ? `a list of ${formatInteger(tokens.length)} names` : tokens.join(", ");
  return [comparison.name, filterText, searchText && `search: ${searchText}`].filter(Boolean).join("; ");
}
