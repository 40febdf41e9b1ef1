// The page's state is the URL's fragment, so Back, Forward and shared links restore it.

// An absent key reads as "". A fragment without "=" is a section's ID.
function parseFragment(fragment) {
  const text = fragment.slice(1);
  return Object.fromEntries(new URLSearchParams(!text || text.includes("=") ? text : { section: text }));
}

const readState = () => new Proxy(parseFragment(location.hash), { get: (state, key) => state[key] ?? "" });

// Changing any of these returns the table to its first page.
const SELECTION_KEYS = ["comparison", "search", "fdr", "log2fc", "mean", "direction", "cluster", "sort"];

let lastEditedKey;

// Consecutive edits of the text field `editedKey` share one history entry.
function writeState(changes, editedKey) {
  const resets = SELECTION_KEYS.some((key) => key in changes) ? { page: "" } : {};
  const entries = Object.entries({ ...parseFragment(location.hash), ...resets, ...changes });
  const fragment = `#${new URLSearchParams(entries.filter(([, value]) => value !== ""))}`;
  if (fragment === location.hash) return;
  history[editedKey && editedKey === lastEditedKey ? "replaceState" : "pushState"](null, "", fragment);
  lastEditedKey = editedKey;
}

addEventListener("popstate", () => (lastEditedKey = undefined));
