// The table of functions, and the callers, callees and source of the one that is chosen.
"use strict";

const FUNCTIONS_SHOWN = 200, NEIGHBOURS_SHOWN = 12, LINES_AROUND = 2;

/**
 * The columns of numbers, each with its heading, what it sorts by, and its text.
 * @param {Sums} sums
 * @returns {[string, (cost: Cost) => number, (cost: Cost) => string][]}
 */
function columnsOf(sums) {
  if (!sums.profile.graph.isDiff)
    return [["Self", cost => cost.self, cost => cost.self ? sums.share(cost.self) : "-"],
            ["Total", cost => cost.total, cost => sums.share(cost.total)]];
  return [["Self change", cost => Math.abs(cost.self - 2 * cost.selfBefore), cost => sums.change(cost.self, cost.selfBefore)],
          ["Total change", cost => Math.abs(cost.total - 2 * cost.totalBefore), cost => sums.change(cost.total, cost.totalBefore)],
          ["Total before", cost => cost.totalBefore, cost => sums.amount(cost.totalBefore)]];
}

/**
 * @param {Sums} sums
 * @param {number} key
 * @param {string} list
 * @param {Go} go
 */
function functionLink(sums, key, list, go) {
  return make("span", "", link(sums.nameOf(key), `${list} ${key}`, () => go({ chosen: key })), " ", make("span", "dim", sums.moduleOf(key)));
}

/**
 * A search narrows the table.
 * @param {Sums} sums
 * @param {View} view
 * @param {Set<number>} matches
 * @param {Go} go
 * @returns {number} the key of the function that is chosen, or else of the first that is code; -1 if there is none
 */
function functionsDraw(sums, view, matches, go) {
  const columns = columnsOf(sums), kind = sums.profile.graph.ofRegions ? "Region" : "Function";
  const all = sums.ofKeys, costs = all.filter(({ key }) => !view.search || matches.has(key));
  const [sorted, size] = columns.find(([heading]) => heading === view.sort) ?? columns[0];
  costs.sort(view.sort === kind ? (a, b) => sums.nameOf(a.key).localeCompare(sums.nameOf(b.key))
                                : (a, b) => size(b) - size(a) || b.total - a.total);
  const shown = costs.slice(0, FUNCTIONS_SHOWN), first = shown.find(({ key }) => sums.isCode(key)) ?? shown[0];
  const chosen = all.some(({ key }) => key === view.chosen) ? view.chosen : first?.key ?? -1;
  const headings = [...columns.map(([heading]) => heading), kind];
  const table = tableOf(headings.map(heading => link(heading, `sort ${heading}`, () => go({ sort: heading }))),
                        shown.map(cost => [...columns.map(([, , text]) => text(cost)), functionLink(sums, cost.key, "function", go)]));
  table.rows[0].cells[headings.indexOf(view.sort === kind ? kind : sorted)].setAttribute("aria-sort", view.sort === kind ? "ascending" : "descending");
  shown.forEach(({ key }, i) => table.rows[1 + i].classList.toggle("chosen", key === chosen));
  element("functions").replaceChildren(table);
  if (costs.length > shown.length)
    element("functions").append(make("p", "", `Search to find the other ${(costs.length - shown.length).toLocaleString("en")}.`));
  return chosen;
}

/**
 * @param {Sums} sums
 * @param {string} heading
 * @param {Cost[]} costs
 * @param {Go} go
 */
function neighboursTable(sums, heading, costs, go) {
  const [title, size, text] = columnsOf(sums)[1];
  const rows = costs.sort((a, b) => size(b) - size(a)).slice(0, NEIGHBOURS_SHOWN)
                    .map(cost => [text(cost), functionLink(sums, cost.key, heading, go)]);
  if (costs.length > rows.length) rows.push(["", `and ${costs.length - rows.length} more`]);
  return rows.length ? tableOf([title, heading], rows) : "";
}

/**
 * The lines with a cost, among their neighbours where the page has the file.
 * @param {Sums} sums
 * @param {number} chosen
 * @returns {(Node | string)[]}
 */
function sourceTables(sums, chosen) {
  const { graph, site, lineOf } = sums.profile, columns = columnsOf(sums).slice(0, 2), own = sums.functionOf(chosen);
  const lineOfSite = Int32Array.from(graph.sites, ([function_, , line], i) => function_ === own && line ? lineOf[i] : -1);
  const costs = sums.costs(call => lineOfSite[site[call]]);
  return [...new Set(costs.map(({ key }) => graph.sites[key][1]))].flatMap(file => {
    const costOfLine = new Map(costs.filter(({ key }) => graph.sites[key][1] === file).map(cost => [graph.sites[cost.key][2], cost]));
    const texts = graph.sources.filter(source => source.file === file);
    /** @type {(line: number) => string | undefined} */
    const textOf = line => texts.map(({ first, lines }) => lines[line - first]).find(text => text !== undefined);
    const lines = [...costOfLine.keys()].flatMap(line => Array.from({ length: 2 * LINES_AROUND + 1 }, (_, i) => line + i - LINES_AROUND));
    const rows = [...new Set(lines)].filter(line => costOfLine.has(line) || textOf(line) !== undefined).sort((a, b) => a - b).map(line => {
      const cost = costOfLine.get(line);
      return [...columns.map(([, , text]) => cost ? text(cost) : ""), String(line), make("code", "", textOf(line) ?? "")];
    });
    return [tableOf([...columns.map(([heading]) => heading), "Line", graph.texts[file]], rows), texts[0]?.note ? make("p", "warning", texts[0].note) : ""];
  });
}

/**
 * @param {Sums} sums
 * @param {number} chosen
 * @param {Go} go
 */
function chosenDraw(sums, chosen, go) {
  const { key } = sums, { parent } = sums.profile;
  if (chosen < 0) return element("chosen").replaceChildren();
  const callers = sums.costs(call => key[call] === chosen && key[parent[call]] !== chosen ? key[parent[call]] : -1);
  const callees = sums.costs(call => key[parent[call]] === chosen && key[call] !== chosen ? key[call] : -1);
  element("chosen").replaceChildren(make("h2", "", sums.nameOf(chosen)), neighboursTable(sums, "Called from", callers, go),
                                    neighboursTable(sums, "Calls", callees, go), ...sourceTables(sums, chosen));
}
