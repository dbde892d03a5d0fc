// The flame graph. Its frames are worked out only as they are drawn, so its cost follows the screen and not the profile.
"use strict";

const ROW_HEIGHT = 20, NARROWEST = 1.5, NARROWEST_LABELLED = 24;

/**
 * A frame stands for the `calls` with one key on one path. In an inverted graph those are the callers that have been
 * reached, and `origins` has the call whose own cost each one carries. `repeats` is the depth of its direct recursion.
 * @typedef {{key: number, path: number[], calls: number[], origins: number[], value: number, before: number, self: number,
 *            repeats: number, inlined: boolean}} Frame
 */

class Flame {
  /**
   * @param {Sums} sums
   * @param {View} view
   */
  constructor(sums, view) {
    this.sums = sums;
    this.inverted = view.inverted;
    const origins = view.inverted ? [...sums.self.keys()].filter(call => sums.self[call]) : [];
    /** @type {Frame[]} from the root to the frame that is zoomed into */
    this.trail = [{ key: -1, path: [], calls: view.inverted ? origins : [0], origins, value: sums.total[0],
                    before: sums.totalBefore[0], self: 0, repeats: 0, inlined: false }];
    for (const key of view.zoom) {
      const next = this.children(this.zoomed).find(child => child.key === key);
      if (!next) break;
      this.trail.push(next);
    }
    /** @type {Set<number>} */
    this.matches = new Set();
    /** For each call: whether it or one above it matches the search, and whether one below does. */
    this.underMatch = new Uint8Array(sums.profile.count);
    this.overMatch = new Uint8Array(sums.profile.count);
  }

  get zoomed() {
    return this.trail[this.trail.length - 1];
  }

  /**
   * Also fills in the frame's own cost and depth of recursion.
   * @param {Frame} frame
   * @returns {Frame[]} the widest first
   */
  children(frame) {
    const { profile, key, self, selfBefore, total, totalBefore } = this.sums;
    /** @type {Map<number, Frame>} */
    const children = new Map();
    /** @type {(call: number, origin: number, value: number, before: number) => void} */
    const add = (call, origin, value, before) => {
      const child = children.get(key[call]) ?? { key: key[call], path: [...frame.path, key[call]], calls: [], origins: [],
                                                 value: 0, before: 0, self: 0, repeats: 0, inlined: profile.inlined[call] === 1 };
      children.set(key[call], child);
      child.calls.push(call);
      child.origins.push(origin);
      child.value += value;
      child.before += before;
    };
    frame.self = frame.repeats = 0;
    if (this.inverted) {
      frame.calls.forEach((call, i) => {
        let depth = 0;
        for (; call && key[call] === frame.key; depth++) call = profile.parent[call];
        frame.repeats = Math.max(frame.repeats, depth);
        if (call) add(call, frame.origins[i], self[frame.origins[i]], selfBefore[frame.origins[i]]);
      });
    } else {
      for (let level = frame.calls; level.length; frame.repeats++) {
        const again = [];
        for (const call of level) {
          frame.self += self[call];
          for (let child = profile.firstChild[call]; child; child = profile.sibling[child])
            if (total[child] && key[child] === frame.key) again.push(child);
            else if (total[child]) add(child, child, total[child], totalBefore[child]);
        }
        level = again;
      }
    }
    return [...children.values()].sort((a, b) => b.value - a.value);
  }

  /**
   * Marks what matches.
   * @param {string} text
   * @returns {{value: number, costs: Cost[]}} the cost under any match, and each match's, within the zoomed frame
   */
  search(text) {
    const { sums } = this, { parent, count } = sums.profile, wanted = text.toLowerCase();
    if (!wanted) return { value: 0, costs: [] };
    this.matches = new Set(sums.ofKeys.map(({ key }) => key).filter(key => sums.nameOf(key).toLowerCase().includes(wanted)));
    const isMatch = new Uint8Array(sums.profile.graph.sites.length);
    for (const key of this.matches) isMatch[key] = 1;
    for (let call = 1; call < count; call++) this.underMatch[call] = this.underMatch[parent[call]] | isMatch[sums.key[call]];
    for (let call = count - 1; call > 0; call--)
      if (sums.total[call] && (this.overMatch[call] || isMatch[sums.key[call]])) this.overMatch[parent[call]] = 1;

    const inside = new Uint8Array(count), within = new Float64Array(count);
    for (const call of this.inverted ? this.zoomed.origins : this.zoomed.calls) inside[call] = 1;
    for (let call = 1; call < count && !this.inverted; call++) inside[call] |= inside[parent[call]];
    let value = 0;
    for (let call = count - 1; call > 0; call--) {
      if (inside[call]) within[call] += sums.self[call];
      if (inside[call] && this.underMatch[call]) value += sums.self[call];
      within[parent[call]] += within[call];
    }
    const costs = sums.costs(call => within[call] && isMatch[sums.key[call]] ? sums.key[call] : -1, within);
    return { value, costs: costs.sort((a, b) => b.total - a.total) };
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { sums } = this;
    const where = [sums.moduleOf(frame.key), frame.inlined && "inlined", frame.repeats > 1 && `recursive, ${frame.repeats} deep`];
    const name = sums.nameOf(frame.key) + (where.some(Boolean) ? ` (${where.filter(Boolean).join(", ")})` : "");
    if (sums.profile.graph.isDiff)
      return `${sums.amount(frame.before)} before, ${sums.change(frame.value, frame.before)} after: ${name}`;
    return this.inverted ? `${sums.share(frame.value)}: ${name}` : `${sums.share(frame.value)} total, ${sums.share(frame.self)} self: ${name}`;
  }

  /**
   * Programs and regions are warm, libraries cool, and what stands for no code grey. In a comparison, red grew and
   * blue shrank. All are light enough for dark text.
   * @param {Frame} frame
   */
  colour(frame) {
    const { graph } = this.sums.profile, name = this.sums.nameOf(frame.key), module = this.sums.moduleOf(frame.key);
    if (graph.isDiff) {
      const change = (frame.value - 2 * frame.before) / frame.value, strength = Math.min(1, 2 * Math.abs(change));
      return `hsl(${change > 0 ? 4 : 215} ${90 * strength}% ${88 - 14 * strength}%)`;
    }
    const lightness = 72 + hash(name) % 12;
    if (frame.key < 0 || !this.sums.isCode(frame.key)) return "hsl(240 4% 82%)";
    return /\.so(\.|$)|^\[/.test(module) ? `hsl(${150 + hash(module) % 65} 42% ${lightness}%)`
                                         : `hsl(${14 + hash(name) % 34} 92% ${lightness - 3}%)`;
  }

  /**
   * @param {Frame} frame
   * @param {boolean} labelled
   * @param {Frame[]} hidden its children that are too narrow to draw
   * @param {Go} go
   */
  box(frame, labelled, hidden, go) {
    const { sums } = this, box = make(labelled ? "button" : "div", "frame");
    const beyond = this.inverted ? this.underMatch : this.overMatch;
    box.classList.toggle("inlined", frame.inlined);
    box.classList.toggle("above", frame.path.length < this.zoomed.path.length);
    box.classList.toggle("match", this.matches.has(frame.key));
    box.classList.toggle("holds", this.matches.size > 0 &&
                                  hidden.some(child => this.matches.has(child.key) || child.calls.some(call => beyond[call])));
    box.style.setProperty("--colour", this.colour(frame));
    box.dataset.mark = `frame ${frame.path}`;
    if (labelled) box.textContent = sums.nameOf(frame.key) + (frame.repeats > 1 ? ` ×${frame.repeats}` : "");
    const point = () => element("detail").textContent = box.title = this.describe(frame);
    box.addEventListener("mouseover", point);
    box.addEventListener("focus", point);
    box.addEventListener("click", () => go({ zoom: frame.path, chosen: frame.key }));
    return box;
  }

  /** @param {Go} go */
  draw(go) {
    const graph = element("graph"), boxes = document.createDocumentFragment(), pixels = graph.clientWidth;
    let deepest = 0;
    /** @type {(frame: Frame, left: number, width: number, hidden: Frame[]) => void} */
    const add = (frame, left, width, hidden) => {
      const box = this.box(frame, width * pixels >= NARROWEST_LABELLED, hidden, go);
      Object.assign(box.style, { left: 100 * left + "%", width: 100 * width + "%", top: frame.path.length * ROW_HEIGHT + "px" });
      boxes.append(box);
      deepest = Math.max(deepest, frame.path.length);
    };
    for (const frame of this.trail.slice(0, -1)) add(frame, 0, 1, []);
    const pending = this.zoomed.value > 0 ? [{ frame: this.zoomed, left: 0, width: 1 }] : [];
    for (let next = pending.pop(); next; next = pending.pop()) {
      const children = this.children(next.frame), shown = [];
      let left = next.left;
      for (const frame of children) {
        const width = Math.min(frame.value / this.zoomed.value, next.left + next.width - left);
        if (!(width * pixels >= NARROWEST)) break;
        shown.push({ frame, left, width });
        left += width;
      }
      add(next.frame, next.left, next.width, children.slice(shown.length));
      pending.push(...shown.reverse());
    }
    graph.replaceChildren(this.zoomed.value > 0 ? boxes : make("p", "", `There is no ${this.sums.event.name} in this choice.`));
    graph.style.height = (deepest + 1) * ROW_HEIGHT + "px";
  }
}

/** @param {string} text */
function hash(text) {
  let value = 0;
  for (let i = 0; i < text.length; i++) value = (value * 31 + text.charCodeAt(i)) >>> 0;
  return value;
}
