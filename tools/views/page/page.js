// Folds the rows of the page's trees, and draws its flame graph.
"use strict";

/**
 * What page.c writes. `calls` has, for each call after the root: its parent, its site, whether it is inlined, and
 * its own value of each event. `perUnit` is how many of an event make one `unit`, or 0 if it takes no prefix.
 * @typedef {{name: string, unit: string, perUnit: number}} GraphEvent
 * @typedef {{ofRegions: boolean, event: number, events: GraphEvent[], sites: [string, string][], calls: number[]}} Graph
 * @typedef {{name: string, module: string, match: boolean}} Site
 * @typedef {{parent: Call | null, site: Site, inlined: boolean, children: Call[], depth: number, self: number[],
 *            total: number, width: number, matched: boolean}} Call
 */

const ROW_HEIGHT = 20, NARROWEST = 1.5, NARROWEST_LABELLED = 24;

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Gives each row that has others under it a button that hides them.
 * @param {HTMLTableElement} table
 */
function treeFold(table) {
  const rows = Array.from(table.rows).filter(row => row.dataset.depth !== undefined);
  const depths = rows.map(row => Number(row.dataset.depth));
  if (!depths.some(depth => depth > 0)) return;
  const buttons = rows.map((row, i) => {
    const button = document.createElement("button");
    button.className = "fold";
    button.disabled = !(depths[i + 1] > depths[i]);
    button.setAttribute("aria-label", "Fold");
    button.setAttribute("aria-expanded", "true");
    row.querySelector(".branch")?.prepend(button);
    return button;
  });
  table.addEventListener("click", ({ target }) => {
    const clicked = buttons.find(button => button === target);
    if (!clicked) return;
    clicked.setAttribute("aria-expanded", String(clicked.getAttribute("aria-expanded") === "false"));
    let shut = Infinity;
    rows.forEach((row, i) => {
      row.hidden = depths[i] > shut;
      if (!row.hidden) shut = buttons[i].getAttribute("aria-expanded") === "false" ? depths[i] : Infinity;
    });
  });
}

/**
 * @param {number} value
 * @param {GraphEvent} event
 * @returns {string}
 */
function amount(value, { unit, perUnit }) {
  if (value === 0) return "0";
  if (!perUnit) return value.toLocaleString("en") + (unit === "" || unit === "count" ? "" : " " + unit);
  const scaled = value / perUnit;
  const step = Math.max(-3, Math.min(unit === "s" ? 0 : 4, Math.floor(Math.log10(Math.abs(scaled)) / 3)));
  const number = (scaled / 1000 ** step).toLocaleString("en", { maximumSignificantDigits: 4 });
  return number + " " + ["n", "µ", "m", "", "k", "M", "G", "T"][step + 3] + unit;
}

/**
 * @param {string} text
 * @returns {number}
 */
function hash(text) {
  let value = 0;
  for (let i = 0; i < text.length; i++) value = (value * 31 + text.charCodeAt(i)) >>> 0;
  return value;
}

/**
 * Programs and regions are warm, and libraries cool; what stands for no code is grey.
 * @param {Site} site
 * @param {boolean} isRegion
 * @returns {string}
 */
function colour({ name, module }, isRegion) {
  const lightness = 72 + hash(name) % 12;
  if (!module && !isRegion) return "hsl(240 4% 82%)";
  return /\.so(\.|$)|^\[/.test(module) ? `hsl(${150 + hash(module) % 65} 42% ${lightness}%)`
                                       : `hsl(${14 + hash(name) % 34} 92% ${lightness - 3}%)`;
}

/**
 * @param {Graph} data
 * @param {Site[]} sites
 * @returns {Call[]} the root, and then each parent before its children
 */
function callsRead(data, sites) {
  /** @type {Call[]} */
  const calls = [];
  /** @type {(parent: Call | null, site: Site, inlined: boolean, self: number[]) => void} */
  const add = (parent, site, inlined, self) => {
    const call = { parent, site, inlined, self, children: [], depth: parent ? parent.depth + 1 : 0,
                   total: 0, width: 0, matched: false };
    parent?.children.push(call);
    calls.push(call);
  };
  add(null, { name: "all", module: "", match: false }, false, data.events.map(() => 0));
  const width = 3 + data.events.length;
  for (let at = 0; at < data.calls.length; at += width) {
    const [parent, site, inlined, ...self] = data.calls.slice(at, at + width);
    add(calls[parent], sites[site], inlined === 1, self);
  }
  return calls;
}

/** @param {Graph} data */
function graphShow(data) {
  const graph = element("graph");
  const searchBox = /** @type {HTMLInputElement} */ (element("search"));
  const eventMenu = /** @type {HTMLSelectElement} */ (element("event"));
  const reset = /** @type {HTMLButtonElement} */ (element("reset"));
  const hint = "Click a frame to zoom in, and press Escape to zoom out." +
               (data.ofRegions ? "" : " Inlined calls are in italics.");
  const sites = data.sites.map(([name, module]) => ({ name, module, match: false }));
  const calls = callsRead(data, sites), root = calls[0];
  /** @type {WeakMap<EventTarget, Call>} */
  const callOfFrame = new WeakMap();
  let event = data.event, zoomed = root;

  // A parent comes before its children, so one pass backwards adds everything up.
  function weigh() {
    for (const call of calls) call.total = call.width = 0;
    for (let i = calls.length - 1; i >= 0; i--) {
      const call = calls[i];
      call.total += call.self[event];
      call.width += Math.max(call.self[event], 0);
      call.children.sort((a, b) => b.width - a.width);
      if (call.parent) {
        call.parent.total += call.total;
        call.parent.width += call.width;
      }
    }
  }

  /** @param {number} value */
  function share(value) {
    return `${amount(value, data.events[event])} (${(root.total ? 100 * value / root.total : 0).toFixed(1)}%)`;
  }

  /** @param {Call} call */
  function describe(call) {
    const where = [call.site.module, call.inlined && "inlined"].filter(Boolean).join(", ");
    return `${share(call.total)} total, ${share(call.self[event])} self: ${call.site.name}${where && ` (${where})`}`;
  }

  function draw() {
    const frames = document.createDocumentFragment(), pixels = graph.clientWidth;
    let deepest = 0;
    /** @type {(call: Call, left: number, width: number) => void} */
    const add = (call, left, width) => {
      const labelled = width * pixels >= NARROWEST_LABELLED;
      const frame = document.createElement(labelled ? "button" : "div");
      frame.className = "frame";
      frame.classList.toggle("inlined", call.inlined);
      frame.classList.toggle("above", call.depth < zoomed.depth);
      frame.classList.toggle("match", call.site.match);
      Object.assign(frame.style, { left: 100 * left + "%", width: 100 * width + "%", top: call.depth * ROW_HEIGHT + "px",
                                   background: colour(call.site, data.ofRegions && call !== root) });
      if (labelled) frame.textContent = call.site.name;
      callOfFrame.set(frame, call);
      frames.append(frame);
      deepest = Math.max(deepest, call.depth);
    };
    for (let call = zoomed.parent; call; call = call.parent) add(call, 0, 1);
    const pending = [{ call: zoomed, left: 0, width: 1 }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      add(next.call, next.left, next.width);
      let left = next.left;
      for (const call of next.call.children) {
        const width = call.width / zoomed.width;
        if (!(width * pixels >= NARROWEST)) break;
        pending.push({ call, left, width });
        left += width;
      }
    }
    graph.replaceChildren(frames);
    graph.style.height = (deepest + 1) * ROW_HEIGHT + "px";
    reset.disabled = zoomed === root;
    element("detail").textContent = zoomed === root ? hint : describe(zoomed);
  }

  function search() {
    const wanted = searchBox.value.toLowerCase();
    for (const site of sites) site.match = wanted !== "" && site.name.toLowerCase().includes(wanted);
    let found = 0;
    for (const call of calls) {
      call.matched = call.site.match || Boolean(call.parent?.matched);
      if (call.matched) found += call.self[event];
    }
    element("found").textContent = wanted && `Matches: ${share(found)}`;
    draw();
  }

  /** @param {Call | undefined} call */
  function zoom(call) {
    if (!call) return;
    zoomed = call;
    draw();
  }

  /** @param {number} number */
  function choose(number) {
    event = number;
    weigh();
    while (zoomed.parent && zoomed.width === 0) zoomed = zoomed.parent;
    search();
  }

  /** @param {Event} pointing */
  function point({ target }) {
    const call = target && callOfFrame.get(target);
    if (call && target instanceof HTMLElement) element("detail").textContent = target.title = describe(call);
  }

  graph.addEventListener("click", ({ target }) => zoom(callOfFrame.get(target ?? graph)));
  graph.addEventListener("mouseover", point);
  graph.addEventListener("focusin", point);
  reset.addEventListener("click", () => zoom(root));
  searchBox.addEventListener("input", search);
  eventMenu.addEventListener("change", () => choose(eventMenu.selectedIndex));
  addEventListener("resize", draw);
  addEventListener("keydown", key => {
    if (key.target === searchBox) return;
    if (key.key === "Escape") zoom(root);
    if (key.key === "/") {
      key.preventDefault();
      searchBox.focus();
    }
  });
  document.querySelectorAll(".of-graph").forEach(part => part.removeAttribute("hidden"));
  eventMenu.append(...data.events.map(({ name }, i) => new Option(name, String(i), false, i === event)));
  choose(event);
}

document.querySelectorAll("table").forEach(treeFold);
/** @type {Graph | null} */
const graphData = JSON.parse(element("data").textContent ?? "null");
if (graphData && graphData.calls.length > 0) graphShow(graphData);
