// The edits as lines of Python.

const isRenamed = (k) => typedName(k) !== "" && typedName(k) !== clusters[k].name;
const givenName = (k) => typedName(k) || clusters[k].name;

// The cluster whose name a merged group keeps: a new name before an old one, then the largest.
function keeperOf(group) {
  const named = group.filter(givenName);
  named.sort((a, b) => isRenamed(b) - isRenamed(a) || clusters[b].size - clusters[a].size);
  return named[0] ?? group[0];
}

// A JSON string is also a valid Python string literal.
const literal = (k) => clusters[k].literal;
const dictionary = (pairs) => `{${pairs.map(([k, value]) => `${literal(k)}: ${value}`).join(", ")}}`;

function pythonForLabels(merges) {
  const joins = merges.flatMap((group) =>
    group.filter((k) => k !== keeperOf(group)).map((k) => [k, literal(keeperOf(group))]),
  );
  const names = [...clusters.keys()]
    .filter((k) => isRenamed(k) && !joins.some(([joined]) => joined === k))
    .map((k) => [k, JSON.stringify(typedName(k))]);
  const calls = [joins, names].map((pairs) => (pairs.length ? `.replace(${dictionary(pairs)})` : ""));
  return `labels = report.rows["cluster"]${calls.join("")}`;
}

function pythonForModel(merges) {
  // All named parts of a group get the name that stays, so the model's own choice cannot differ.
  const finalName = (k) => givenName(keeperOf(merges.find((group) => group.includes(k)) ?? [k]));
  const names = [...clusters.keys()]
    .filter((k) => givenName(k) && finalName(k) !== clusters[k].name)
    .map((k) => [k, JSON.stringify(finalName(k))]);
  const lists = merges.map((group) => `[${group.map(literal).join(", ")}]`);
  // Renaming comes first, since merging renumbers.
  const calls =
    (names.length ? `.rename(${dictionary(names)})` : "") + (lists.length ? `.merge([${lists.join(", ")}])` : "");
  const guard = `.n_clusters_ == ${clusters.length}:  # false after a merge, which renumbers`;
  if (data.editTarget === "model") return `if model${guard}\n    model = model${calls}`;
  return `if model[-1]${guard}\n    model.steps[-1] = model.steps[-1][0], model[-1]${calls}`;
}

function python(merges) {
  if (!merges.length && ![...clusters.keys()].some(isRenamed)) return "";
  return data.editTarget === "labels" ? pythonForLabels(merges) : pythonForModel(merges);
}
