// Ties the page together. The view is kept in the address, so that reloading, going back and copying it all work.
"use strict";

const MATCHES_LISTED = 8;

/**
 * @param {Profile} profile
 * @returns {View}
 */
function viewAtFirst({ graph }) {
  return { event: graph.event, part: -1, thread: -1, from: 0, to: -1, lines: graph.byLine, inverted: graph.inverted,
           search: "", zoom: [], chosen: -1, sort: "" };
}

/**
 * Anything in the address that this profile does not have is passed over.
 * @param {Profile} profile
 * @returns {View}
 */
function viewRead(profile) {
  const fields = new URLSearchParams(location.hash.slice(1)), first = viewAtFirst(profile), { graph } = profile;
  /** @type {(name: "event" | "part" | "thread" | "chosen", count: number) => number} */
  const place = (name, count) => /^\d+$/.test(fields.get(name) ?? "") && Number(fields.get(name)) < count ? Number(fields.get(name)) : first[name];
  /** @type {(name: "lines" | "inverted") => boolean} */
  const flag = name => fields.has(name) ? fields.get(name) === "true" : first[name];
  const from = Number(fields.get("from")), to = Number(fields.get("to")), hasRange = from >= 0 && to > from && profile.length > 0;
  return { event: place("event", graph.events.length), part: place("part", profile.parts.length),
           thread: place("thread", graph.tracks.length), from: hasRange ? from : 0, to: hasRange ? to : -1,
           lines: flag("lines"), inverted: flag("inverted"), search: fields.get("search") ?? "",
           zoom: fields.get("zoom")?.split(",").map(Number) ?? [], chosen: place("chosen", graph.sites.length),
           sort: fields.get("sort") ?? "" };
}

/**
 * @param {Profile} profile
 * @param {View} view
 */
function addressOf(profile, view) {
  const first = new Map(Object.entries(viewAtFirst(profile)));
  const changed = Object.entries(view).map(([name, value]) => [name, String(value)]).filter(([name, value]) => value !== String(first.get(name)));
  return "#" + new URLSearchParams(changed);
}

/**
 * @param {string} id
 * @param {[string, number][]} options
 * @param {number} value
 * @param {boolean} isWanted
 */
function menuFill(id, options, value, isWanted) {
  const menu = /** @type {HTMLSelectElement} */ (element(id));
  // Thousands of options are slow to make, and seldom change.
  const signature = `${options.length} ${options[1]}`;
  if (menu.dataset.signature !== signature) {
    const made = document.createDocumentFragment();
    for (const [name, number] of options) made.append(new Option(name, String(number)));
    menu.replaceChildren(made);
  }
  menu.dataset.signature = signature;
  menu.value = String(value);
  menu.hidden = !isWanted;
}

/**
 * @param {Profile} profile
 * @param {View} view
 */
function controlsDraw({ graph, parts, partOf }, view) {
  /** @type {(names: string[]) => [string, number][]} */
  const numbered = names => names.map((name, i) => [name, i]);
  const threads = numbered(graph.tracks.map(([, name]) => name)).filter(([, track]) => view.part < 0 || partOf[track] === view.part);
  menuFill("event", numbered(graph.events.map(({ name }) => name)), view.event, true);
  menuFill("part", [[`Every ${graph.part}`, -1], ...numbered(parts)], view.part, parts.length > 1);
  menuFill("thread", [["Every thread", -1], ...threads], view.thread, threads.length > 1 && !graph.isDiff);
  control("lines").checked = view.lines;
  control("inverted").checked = view.inverted;
  if (control("search").value !== view.search) control("search").value = view.search;
  control("reset").disabled = view.zoom.length === 0;
}

/**
 * Says what the shares are of, and lists what matched, since a name may be part of others.
 * @param {Flame} flame
 * @param {View} view
 * @param {Go} go
 */
function searchDraw(flame, view, go) {
  const { sums, zoomed } = flame, { graph, parts } = sums.profile, { value, costs } = flame.search(view.search);
  const scope = [zoomed.key >= 0 && sums.nameOf(zoomed.key), view.thread >= 0 ? graph.tracks[view.thread][1] : parts[view.part],
                 view.to >= 0 && `${view.from} s to ${view.to} s`].filter(Boolean).join(", ");
  element("found").textContent = !view.search ? "" : graph.isDiff ? `Matches: ${costs.length}`
                                                                  : `Matches: ${sums.share(value, zoomed.value)}${scope && ` of ${scope}`}`;
  element("matches").replaceChildren(...costs.slice(0, MATCHES_LISTED).map(({ key, total }) =>
    make("li", "", link(sums.nameOf(key), `match ${key}`, () => go({ chosen: key })), graph.isDiff ? "" : " " + percent(total, zoomed.value))));
  if (costs.length > MATCHES_LISTED) element("matches").append(make("li", "", `and ${costs.length - MATCHES_LISTED} more`));
}

/** @param {Graph} graph */
function pageShow(graph) {
  const profile = new Profile(graph);
  const hint = graph.isDiff ? "A frame is as wide as both runs together. Red grew, and blue shrank."
                            : "Click a frame to zoom in, and press Escape to zoom out.";
  let view = viewRead(profile), sums = new Sums(profile, view);

  /** @param {View} next */
  function draw(next) {
    /** @type {(of: View) => string} */
    const summed = of => String([of.event, of.part, of.thread, of.from, of.to, of.lines]);
    if (summed(next) !== summed(view)) sums = new Sums(profile, next);
    view = next;
    const focused = document.activeElement instanceof HTMLElement ? document.activeElement.dataset.mark : undefined;
    const flame = new Flame(sums, view);
    controlsDraw(profile, view);
    searchDraw(flame, view, go);
    flame.draw(go);
    element("detail").textContent = flame.zoomed.key < 0 ? hint : flame.describe(flame.zoomed);
    chosenDraw(sums, functionsDraw(sums, view, flame.matches, go), go);
    if (profile.length > 0) timelineDraw(sums, view);
    if (!graph.isDiff) tracksDraw(sums, view, go);
    if (focused) focusRestore(focused);
  }

  /** @type {Go} */
  function go(changes, replace = false) {
    const next = { ...view, ...changes }, address = addressOf(profile, next);
    if (address !== addressOf(profile, view)) history[replace ? "replaceState" : "pushState"](null, "", address);
    draw(next);
  }

  /** @type {(id: string, changes: () => Partial<View>) => void} */
  const listen = (id, changes) => element(id).addEventListener("change", () => go(changes()));
  listen("event", () => ({ event: Number(control("event").value) }));
  listen("part", () => ({ part: Number(control("part").value), thread: -1 }));
  listen("thread", () => ({ thread: Number(control("thread").value) }));
  listen("lines", () => ({ lines: control("lines").checked, zoom: [], chosen: -1 }));
  listen("inverted", () => ({ inverted: control("inverted").checked, zoom: [] }));
  element("search").addEventListener("input", () => go({ search: control("search").value }, view.search !== ""));
  element("reset").addEventListener("click", () => go({ zoom: [] }));
  timelineListen(profile.length, go);
  addEventListener("popstate", () => draw(viewRead(profile)));
  addEventListener("resize", () => draw(view));
  addEventListener("keydown", key => {
    if (key.key === "Escape") go({ zoom: [] });
    if (key.key === "/" && key.target !== element("search")) {
      key.preventDefault();
      element("search").focus();
    }
  });

  for (const part of document.querySelectorAll(".of-graph")) part.removeAttribute("hidden");
  element("times").hidden = profile.length === 0;
  element("with-lines").hidden = !graph.sites.some(([, , line]) => line);
  // Regions and comparisons are read from their tables first.
  if (graph.ofRegions || graph.isDiff) element("graphs").before(element("tables"));
  new ResizeObserver(() => document.documentElement.style.scrollPaddingTop = element("top").offsetHeight + 8 + "px").observe(element("top"));
  draw(view);
}

/**
 * If what had the focus is gone, the nearest thing in its part of the page takes it.
 * @param {string} mark
 */
function focusRestore(mark) {
  const marked = Array.from(document.querySelectorAll("button")).filter(button => button.dataset.mark);
  const kind = mark.split(" ")[0];
  (marked.find(button => button.dataset.mark === mark) ?? marked.find(button => button.dataset.mark?.startsWith(kind)) ??
   marked.find(button => element("chosen").contains(button)) ?? marked[0])?.focus();
}

document.querySelectorAll("table").forEach(treeFold);
/** @type {Graph | null} */
const graphData = JSON.parse(element("data").textContent ?? "null");
if (graphData?.rows && graphData.events.length > 0) pageShow(graphData);
