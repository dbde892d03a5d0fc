// Reads what graph.c wrote, and adds it up for whatever the user has chosen to see.
"use strict";

const WHOLE = new Intl.NumberFormat("en"), ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/**
 * `perUnit` is how many of an event make one `unit`, or 0 if it takes no prefix. Names are places in `texts`.
 * @typedef {{name: string, unit: string, perUnit: number}} GraphEvent
 * @typedef {{file: number, first: number, lines: string[], note: string | null}} SourceText
 * @typedef {object} Graph
 * @property {boolean} ofRegions
 * @property {boolean} isDiff
 * @property {boolean} byLine
 * @property {boolean} inverted
 * @property {boolean} byThread
 * @property {string} part what the threads are gathered by, such as "rank"
 * @property {number} event
 * @property {GraphEvent[]} events
 * @property {string[]} texts
 * @property {[number, number, boolean][]} functions name, module, and whether it is one of MPI's
 * @property {[number, number, number][]} sites function, file and line
 * @property {[string, string, boolean][]} tracks part, thread, and whether it is from the earlier run
 * @property {[number, number][]} slices start and end in seconds; the first stands for no time
 * @property {string} calls for each but the root: how far back its parent is, and twice its site plus 1 if inlined
 * @property {string} rows for each: its call, track and slice, and a value of each event
 * @property {SourceText[]} sources
 */

/**
 * What the user has chosen. All of it is in the page's address. -1 is none.
 * @typedef {{event: number, part: number, thread: number, from: number, to: number, lines: boolean, inverted: boolean,
 *            search: string, zoom: number[], chosen: number, sort: string}} View
 */

/**
 * The reverse of number_put in graph.c.
 * @param {string} text
 * @returns {Float64Array}
 */
function numbersRead(text) {
  const numbers = new Float64Array(text.length);
  let count = 0, value = 0, scale = 1;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i), digit = (code === 120 ? 60 : code === 121 ? 92 : code) - 40;
    value += (digit & 31) * scale;
    scale *= 32;
    if (digit < 32) {
      numbers[count++] = value % 2 ? (1 - value) / 2 : value / 2;
      value = 0;
      scale = 1;
    }
  }
  return numbers.subarray(0, count);
}

/** The tree of calls, by source line. Call 0 is the root, and a parent comes before its children. */
class Profile {
  /** @param {Graph} graph */
  constructor(graph) {
    const calls = numbersRead(graph.calls), count = calls.length / 2 + 1;
    this.graph = graph;
    this.count = count;
    this.rows = numbersRead(graph.rows);
    this.parent = new Int32Array(count);
    this.site = new Int32Array(count).fill(-1);
    this.inlined = new Uint8Array(count);
    this.inMpi = new Uint8Array(count);
    this.firstChild = new Int32Array(count);
    this.sibling = new Int32Array(count);
    for (let call = 1; call < count; call++) {
      const back = calls[2 * call - 2], parent = back ? call - back : 0;
      this.parent[call] = parent;
      this.site[call] = calls[2 * call - 1] >> 1;
      this.inlined[call] = calls[2 * call - 1] & 1;
      this.inMpi[call] = this.inMpi[parent] | Number(graph.functions[this.functionOf(call)][2]);
      this.sibling[call] = this.firstChild[parent];
      this.firstChild[parent] = call;
    }
    this.parts = [...new Set(graph.tracks.map(([part]) => part))].sort(new Intl.Collator("en", { numeric: true }).compare);
    const places = new Map(this.parts.map((part, i) => [part, i]));
    this.partOf = graph.tracks.map(([part]) => places.get(part) ?? 0);
    this.length = graph.slices.reduce((most, [, end]) => Math.max(most, end), 0);
    // The two sides of a comparison have their own sites for one line.
    const lines = new Map();
    this.lineOf = graph.sites.map((site, i) => lines.get(String(site)) ?? (lines.set(String(site), i), i));
  }

  /** @param {number} call */
  functionOf(call) {
    return this.graph.sites[this.site[call]][0];
  }
}

/** A profile's values under one view. A call's key is its function, or its line if lines are told apart. */
class Sums {
  /**
   * @param {Profile} profile
   * @param {View} view
   */
  constructor(profile, view) {
    const { graph, count } = profile;
    this.profile = profile;
    this.byLine = view.lines;
    this.event = graph.events[view.event];
    const keyOfSite = view.lines ? profile.lineOf : graph.sites.map(([function_]) => function_);
    this.key = profile.site.map(site => site < 0 ? -1 : keyOfSite[site]);
    // In a comparison, `self` and `total` have both runs, and these two the earlier one's part of that.
    this.self = new Float64Array(count);
    this.selfBefore = new Float64Array(count);
    this.ofSlice = new Float64Array(graph.slices.length);
    this.ofTrack = new Float64Array(graph.tracks.length);
    this.ofTrackInMpi = new Float64Array(graph.tracks.length);
    this.rowsAdd(view);
    this.total = this.self.slice();
    this.totalBefore = this.selfBefore.slice();
    for (let call = count - 1; call > 0; call--) {
      this.total[profile.parent[call]] += this.total[call];
      this.totalBefore[profile.parent[call]] += this.totalBefore[call];
    }
    this.tour = this.tourMake();
    this.ofKeys = this.costs(call => this.key[call]);
  }

  /** The calls with any cost, depth first. A negative entry is the way back out of that call. */
  tourMake() {
    const { firstChild, sibling, count } = this.profile, tour = new Int32Array(2 * count), pending = [0];
    let length = 0;
    for (let call = pending.pop(); call !== undefined; call = pending.pop()) {
      if (call !== 0) tour[length++] = call;
      if (call < 0) continue;
      if (call > 0) pending.push(-call);
      for (let child = firstChild[call]; child; child = sibling[child])
        if (this.total[child] || this.self[child]) pending.push(child);
    }
    return tour.subarray(0, length);
  }

  /**
   * The timeline takes in all times, and the tracks all threads, so that each can be used to choose again.
   * @param {View} view
   */
  rowsAdd(view) {
    const { graph, rows, partOf, inMpi } = this.profile, width = 3 + graph.events.length;
    const wanted = graph.tracks.map((_, track) => view.thread >= 0 ? track === view.thread : view.part < 0 || partOf[track] === view.part);
    const shares = graph.slices.map(([start, end]) =>
      view.to < 0 ? 1 : end > start ? Math.max(0, Math.min(end, view.to) - Math.max(start, view.from)) / (end - start) : 0);
    const isBefore = graph.tracks.map(([, , before]) => before);
    for (let at = 0; at < rows.length; at += width) {
      const call = rows[at], track = rows[at + 1], slice = rows[at + 2], whole = rows[at + 3 + view.event];
      const value = whole * shares[slice];
      this.ofTrack[track] += value;
      if (inMpi[call]) this.ofTrackInMpi[track] += value;
      if (!wanted[track]) continue;
      this.ofSlice[slice] += whole;
      this.self[call] += value;
      if (isBefore[track]) this.selfBefore[call] += value;
    }
  }

  /** @param {number} key */
  functionOf(key) {
    return this.byLine ? this.profile.graph.sites[key][0] : key;
  }

  /** @param {number} key */
  nameOf(key) {
    const { texts, functions, sites } = this.profile.graph;
    if (key < 0) return "all";
    const name = texts[functions[this.functionOf(key)][0]];
    return this.byLine && sites[key][2] ? `${name} ${texts[sites[key][1]].split("/").pop()}:${sites[key][2]}` : name;
  }

  /** @param {number} key */
  moduleOf(key) {
    const { texts, functions } = this.profile.graph;
    return key < 0 ? "" : texts[functions[this.functionOf(key)][1]];
  }

  /**
   * False for what stands for no code, such as "[unsampled]".
   * @param {number} key
   */
  isCode(key) {
    return this.profile.graph.ofRegions || this.moduleOf(key) !== "" || !this.nameOf(key).startsWith("[");
  }

  /**
   * The cost of each group of calls, where -1 is no group. A recursive one counts once in a total.
   * @param {(call: number) => number} groupOf a number under the number of sites
   * @param {Float64Array} total each call's part in its group's total
   * @returns {Cost[]}
   */
  costs(groupOf, total = this.total) {
    const { tour } = this, active = new Int32Array(this.profile.graph.sites.length);
    /** @type {Map<number, Cost>} */
    const costs = new Map();
    for (let at = 0; at < tour.length; at++) {
      const call = tour[at], key = groupOf(Math.abs(call));
      if (key < 0) continue;
      active[key] += Math.sign(call);
      if (call < 0) continue;
      let cost = costs.get(key);
      if (!cost) costs.set(key, cost = { key, self: 0, total: 0, selfBefore: 0, totalBefore: 0 });
      cost.self += this.self[call];
      cost.selfBefore += this.selfBefore[call];
      if (active[key] > 1) continue;
      cost.total += total[call];
      cost.totalBefore += this.totalBefore[call];
    }
    return [...costs.values()];
  }

  /** @param {number} value */
  amount(value) {
    const { unit, perUnit } = this.event;
    if (!perUnit || value === 0)
      return WHOLE.format(Math.round(value)) + (value === 0 || unit === "" || unit === "count" ? "" : " " + unit);
    const scaled = value / perUnit;
    const step = Math.max(unit === "B" ? 0 : -3, Math.min(unit === "s" ? 0 : 4, Math.floor(Math.log10(Math.abs(scaled)) / 3)));
    const number = ROUNDED.format(scaled / 1000 ** step);
    return number + " " + ["n", "µ", "m", "", "k", "M", "G", "T"][step + 3] + unit;
  }

  /**
   * @param {number} value
   * @param {number} whole
   */
  share(value, whole = this.total[0]) {
    return `${this.amount(value)} (${percent(value, whole)})`;
  }

  /**
   * @param {number} both the two runs together
   * @param {number} before
   */
  change(both, before) {
    const change = both - 2 * before, sign = change > 0 ? "+" : "";
    return sign + this.amount(change) + (!change ? "" : before ? ` (${sign}${percent(change, before)})` : " (new)");
  }
}

/** @typedef {{key: number, self: number, total: number, selfBefore: number, totalBefore: number}} Cost */

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  return (whole ? 100 * part / whole : 0).toFixed(1) + "%";
}
