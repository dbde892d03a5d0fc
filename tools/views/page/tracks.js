// The timeline, and how the cost is spread over ranks and threads.
"use strict";

const TIMELINE_BARS = 200, TRACK_BARS = 256, TRACKS_LISTED = 16;

// Under this many percent above the mean, the largest is no culprit. label.h has the same figure.
const IMBALANCE_NOTICEABLE = 5;

/**
 * @param {number[]} values
 * @returns {HTMLElement[]}
 */
function barsOf(values) {
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  return values.map(value => {
    const bar = make("i", "");
    bar.style.height = percent(Math.max(value, 0), most);
    return bar;
  });
}

/**
 * @param {Sums} sums
 * @param {View} view
 */
function timelineDraw(sums, view) {
  const { graph, length } = sums.profile, values = Array(TIMELINE_BARS).fill(0), step = length / TIMELINE_BARS;
  graph.slices.forEach(([start, end], slice) => {
    for (let bar = Math.floor(start / step); bar < TIMELINE_BARS && bar * step < end; bar++)
      values[bar] += sums.ofSlice[slice] * (Math.min(end, (bar + 1) * step) - Math.max(start, bar * step)) / (end - start);
  });
  element("moments").replaceChildren(...barsOf(values));
  rangeDraw(view.from / length, view.to / length);
  control("from").value = view.to < 0 ? "0" : String(view.from);
  control("to").value = String(view.to < 0 ? Number(length.toFixed(3)) : view.to);
}

/**
 * @param {number} from a share of the run
 * @param {number} to negative for no range
 */
function rangeDraw(from, to) {
  element("range").hidden = !(to > from);
  Object.assign(element("range").style, { left: 100 * from + "%", width: 100 * (Math.min(to, 1) - from) + "%" });
}

/**
 * A drag chooses a range, and a click takes it away. The two fields do the same from the keyboard.
 * @param {number} length
 * @param {Go} go
 */
function timelineListen(length, go) {
  const timeline = element("timeline");
  /** @type {(from: number, to: number) => void} */
  const choose = (from, to) => go(to > from && (from > 0 || to < length) ? { from: Math.max(from, 0), to } : { from: 0, to: -1 });
  let anchor = NaN;
  /** @type {(pointer: PointerEvent) => number} */
  const place = ({ clientX }) => Math.min(1, Math.max(0, (clientX - timeline.getBoundingClientRect().left) / timeline.clientWidth));
  timeline.addEventListener("pointerdown", pointer => anchor = place(pointer));
  addEventListener("pointermove", pointer => {
    if (anchor >= 0) rangeDraw(Math.min(anchor, place(pointer)), Math.max(anchor, place(pointer)));
  });
  addEventListener("pointerup", pointer => {
    const [from, to] = [anchor, place(pointer)].sort((a, b) => a - b).map(share => Number((share * length).toFixed(3)));
    if (anchor >= 0) choose(from, to);
    anchor = NaN;
  });
  for (const id of ["from", "to"])
    element(id).addEventListener("change", () => choose(control("from").valueAsNumber, control("to").valueAsNumber));
}

/** @typedef {{name: string, value: number, choice: Partial<View>}} Member */

/**
 * The parts, or the threads where there is one part or one is chosen. Ranks that wait in MPI usually spin, so a rank's
 * value is what it spent outside MPI.
 * @param {Sums} sums
 * @param {View} view
 * @returns {{members: Member[], kind: string, measure: string}}
 */
function membersOf(sums, view) {
  const { graph, parts, partOf } = sums.profile;
  if (parts.length < 2 || view.part >= 0 || graph.byThread) {
    const members = graph.tracks.map(([, name], thread) => ({ name, value: sums.ofTrack[thread], choice: { thread } }));
    return { members: members.filter((_, track) => view.part < 0 || partOf[track] === view.part), kind: "thread", measure: sums.event.name };
  }
  const members = parts.map((name, part) => ({ name, value: 0, choice: { part, thread: -1 } }));
  const hasMpi = graph.part === "rank" && sums.ofTrackInMpi.some(Boolean);
  sums.ofTrack.forEach((value, track) => members[partOf[track]].value += value - (hasMpi ? sums.ofTrackInMpi[track] : 0));
  return { members: members.filter(({ name }) => name !== "no rank"), kind: graph.part, measure: sums.event.name + (hasMpi ? " outside MPI" : "") };
}

/**
 * All of them in order. With very many, a bar stands for the largest of several neighbours.
 * @param {Sums} sums
 * @param {Member[]} members
 * @param {Go} go
 */
function overviewOf(sums, members, go) {
  const each = Math.ceil(members.length / TRACK_BARS);
  const largest = Array.from({ length: Math.ceil(members.length / each) },
                             (_, i) => members.slice(i * each, (i + 1) * each).reduce((a, b) => b.value > a.value ? b : a));
  const bars = barsOf(largest.map(({ value }) => value));
  bars.forEach((bar, i) => {
    bar.title = `${largest[i].name}: ${sums.amount(largest[i].value)}`;
    bar.addEventListener("click", () => go(largest[i].choice));
  });
  return make("div", "", make("div", "bars", ...bars),
              make("div", "ends dim", make("span", "", members[0].name), make("span", "", members[members.length - 1].name)));
}

/**
 * @param {Sums} sums
 * @param {View} view
 * @param {Go} go
 */
function tracksDraw(sums, view, go) {
  const { members, kind, measure } = membersOf(sums, view);
  if (members.length < 2) return element("tracks").replaceChildren();
  const ranked = [...members].sort((a, b) => b.value - a.value), most = ranked[0];
  const mean = members.reduce((sum, { value }) => sum + value, 0) / members.length;
  const verdict = most.value > mean * (1 + IMBALANCE_NOTICEABLE / 100)
    ? `The largest is ${most.name}, ${percent(most.value - mean, mean)} above the mean of ${sums.amount(mean)}.`
    : `They are even, within ${percent(most.value - mean, mean)} of the mean of ${sums.amount(mean)}.`;
  const rows = (members.length > TRACKS_LISTED ? ranked.slice(0, TRACKS_LISTED) : members).map(({ name, value, choice }) => {
    const bar = make("i", "");
    bar.style.width = percent(Math.max(value, 0), most.value);
    return [sums.amount(value), make("span", "meter", bar), link(name, `track ${name}`, () => go(choice))];
  });
  element("tracks").replaceChildren(make("h2", "", `${measure} in each ${kind}`), make("p", "", verdict),
                                    members.length > TRACKS_LISTED ? overviewOf(sums, members, go) : "",
                                    tableOf(["", "", members.length > TRACKS_LISTED ? `The largest of ${members.length.toLocaleString("en")}` : ""], rows));
}
