// Goes at the end of a page. It opens the page several times, uses each control, and logs the median times.
"use strict";
addEventListener("load", async () => {
  const ROUNDS = 5, byId = id => document.getElementById(id);
  const drawn = () => new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  const set = (id, key, value, event = "change") => {
    byId(id)[key] = value;
    byId(id).dispatchEvent(new Event(event));
  };
  const actions = {
    zoom: () => document.querySelectorAll("button.frame")[2].click(),
    search: () => set("search", "value", "a", "input"),
    event: () => set("event", "selectedIndex", (byId("event").selectedIndex + 1) % byId("event").length),
    part: () => set("part", "selectedIndex", 1),
    "bottom-up": () => set("inverted", "checked", true),
  };
  const times = { open: await drawn() };
  for (const [name, action] of Object.entries(actions)) {
    const start = performance.now();
    action();
    times[name] = await drawn() - start;
    history.replaceState(null, "", "#");
    dispatchEvent(new Event("popstate"));
    await drawn();
  }
  // The first round shares the machine with the browser's own start.
  const rounds = [...JSON.parse(new URLSearchParams(location.search).get("rounds") ?? "[]"), times];
  const median = name => rounds.slice(1).map(round => round[name]).sort((a, b) => a - b)[ROUNDS >> 1];
  if (rounds.length <= ROUNDS) location.search = new URLSearchParams({ rounds: JSON.stringify(rounds) });
  else console.log("verdict: " + Object.keys(times).map(name => `${name} ${Math.round(median(name))}`).join(", "));
});
