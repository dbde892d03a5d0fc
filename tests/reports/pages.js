// pages.py puts this at the end of each page. It acts as a user would, and logs a verdict.
"use strict";
(async () => {
  const byId = id => document.getElementById(id);
  const all = selector => [...document.querySelectorAll(selector)];
  const named = (selector, name) => all(selector).find(each => each.textContent === name);
  const frame = name => named(".frame", name);
  const width = name => Math.round(100 * frame(name).offsetWidth / byId("graph").clientWidth);
  const rows = selector => all(`${selector} tr`).map(row => [...row.cells].map(cell => cell.textContent.trim()).join("|"));
  const same = (what, value, expected) => {
    if (value !== expected) throw new Error(`${what} is ${value}, not ${expected}`);
  };
  const has = (what, text, words) => same(`${what}, ${text},`, String(text).includes(words), true);
  const set = (id, value, event = "change") => {
    byId(id)[typeof value === "boolean" ? "checked" : "value"] = value;
    byId(id).dispatchEvent(new Event(event));
  };
  const escape = () => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  const back = () => new Promise(done => {
    addEventListener("popstate", done, { once: true });
    history.back();
  });

  const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(part => part / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0);
  const paper = node => /^rgba/.test(getComputedStyle(node).backgroundColor) ? paper(node.parentElement) : getComputedStyle(node).backgroundColor;
  const contrast = (...colours) => colours.map(colour => luminance(colour) + 0.05).sort((a, b) => b - a).reduce((light, dark) => light / dark);
  const contrastCheck = () => {
    for (const node of all("body :not(script, option, title)").filter(each => each.offsetWidth && each.firstChild?.nodeType === Node.TEXT_NODE)) {
      same(`enough contrast in ${node.textContent}`, contrast(getComputedStyle(node).color, paper(node)) >= 4.5, true);
    }
    same("enough contrast in the search's hint", contrast(getComputedStyle(byId("search"), "::placeholder").color, paper(byId("search"))) >= 4.5, true);
  };

  const tests = {
    async usual() {
      same("a's width", width("a"), 40);
      same("the hostile name's frames", all(".frame").filter(each => each.textContent.includes("<img src=x")).length, 1);
      same("the number of images", document.images.length, 0);
      same("the number of fetches", performance.getEntriesByType("resource").length, 0);
      has("the notes", byId("notes").textContent, "cut.pb.gz is left out");
      same("the width of the folded recursion", width("r ×100"), 16);
      same("the costliest", rows("#functions")[1], "700 (56.0%)|700 (56.0%)|leaf");
      same("its callers and lines", rows("#chosen").join(" "), "Total|Called from 500 (40.0%)|a 200 (16.0%)|b " +
           "Self|Total|Line|src/a.c ||5|line<5> ||6|line<6> 500 (40.0%)|500 (40.0%)|7|line<7> ||8|line<8> " +
           "200 (16.0%)|200 (16.0%)|9|line<9> ||10|line<10>");
      named("th button", "Total").click();
      has("the first by total", rows("#functions")[1], "1,000 (80.0%)|main");

      frame("b").focus();
      frame("b").click();
      same("b's width when zoomed", width("b"), 100);
      same("the focus", document.activeElement, frame("b"));
      same("leaf's width under b", width("leaf"), 67);
      same("a when b is zoomed", frame("a"), undefined);
      has("b's callees", rows("#chosen").join(" "), "Total|Calls 200 (16.0%)|leaf");
      byId("search").focus();
      set("search", "LEAF", "input");
      same("what was found in b", byId("found").textContent, "Matches: 200 (66.7%) of b");
      contrastCheck();
      escape();
      same("b's width after Escape", width("b"), 24);
      same("the number of matches", all(".match").length, 2);
      same("what was found", byId("found").textContent, "Matches: 700 (56.0%)");

      has("the balance", byId("tracks").textContent, "The largest is rank 0, 80.0% above");
      set("event", "1");
      has("the balance of misses", byId("tracks").textContent, "The largest is rank 2");
      same("b's width in misses", width("b"), 90);
      same("r, which has no misses", frame("r ×100"), undefined);
      frame("a").dispatchEvent(new MouseEvent("mouseover"));
      same("a's detail", byId("detail").textContent, "1 (10.0%) total, 0 (0.0%) self: a");
      await back();
      same("the event after going back", byId("event").value, "0");
      same("b's width after going back", width("b"), 24);

      set("from", "0.5");
      same("what was found in a range", byId("found").textContent, "Matches: 450 (51.4%) of 0.5 s to 2 s");
      const { left, width: pixels } = byId("timeline").getBoundingClientRect();
      byId("timeline").dispatchEvent(new PointerEvent("pointerdown", { clientX: left + pixels }));
      dispatchEvent(new PointerEvent("pointerup", { clientX: left + 0.75 * pixels }));
      same("the start of a dragged range", Math.round(10 * byId("from").value), 15);
      set("from", "0");

      named("#tracks button", "rank 3").click();
      has("the threads of a rank", byId("tracks").textContent, "thread 2 (worker)");
      set("part", "1");
      set("lines", true);
      frame("b").click();
      return "reloaded";
    },
    reloaded() {
      same("the rank", byId("part").selectedOptions[0].text, "rank 2");
      same("the search", byId("found").textContent, "Matches: 200 (66.7%) of b, rank 2");
      same("a line's width", width("leaf a.c:9"), 67);
      return "inverted";
    },
    inverted() {
      same("a line at the top", frame("leaf a.c:7").style.top, "20px");
      same("its caller", frame("a").style.top, "40px");
      return "thin";
    },
    thin() {
      has("the costliest", rows("#functions")[1], "2,000 (33.2%)|calloc");
      has("its callers", byId("chosen").textContent, "and 1988 more");
      const long = all("#functions button").filter(each => /(one|two)$/.test(each.textContent));
      same("the long names that fit", long.filter(each => each.getBoundingClientRect().right <= byId("functions").getBoundingClientRect().right).length, 2);
      has("the balance", byId("tracks").textContent, "They are even");
      set("search", "calloc", "input");
      same("what matched", all("#matches li").map(each => each.textContent).join(), "calloc 33.2%,my_calloc 16.6%");
      same("main's mark for what is too thin", frame("main").classList.contains("holds"), true);
      return "many";
    },
    many() {
      has("the balance", byId("tracks").textContent, "time outside MPI in each rankThe largest is rank 3000");
      set("part", "3000");
      same("solve's width there", width("solve"), 90);
      return "diff";
    },
    diff() {
      same("the largest changes", rows("#functions").slice(1, 3).join(" "), "+400 (new)|+400 (new)|0|fresh -250 (-35.7%)|-250 (-35.7%)|700|leaf");
      const redness = name => getComputedStyle(frame(name)).backgroundColor.match(/\d+/g).reduce((sum, part, i) => sum + part * (1 - i), 0);
      same("the colours", ["fresh", "a", "b"].map(name => Math.sign(redness(name))).join(), "1,-1,0");
      contrastCheck();
      return "empty";
    },
    empty() {
      has("the page", document.body.innerText, "No sample was taken.");
      same("the graph's height", byId("graph").offsetHeight, 0);
      return "regions";
    },
    regions() {
      has("a region that one rank runs", rows("#tables").join(" "), "checkpoint|1 of 4|0|25 ns|100 ns|300.0%|rank 2");
      has("an even one", rows("#tables").join(" "), "|0.2%|-");
      same("the labels of the bars", all("figure")[0].textContent.replace(/ .*ns/, ""), "checkpoint0235");
      same("halo's width", width("halo"), 39);
      all(".fold")[0].click();
      same("halo's row when solve is folded", all("#tables tr")[2].hidden, true);
      contrastCheck();
      return null;
    },
  };

  const page = location.search ? "reloaded" : location.pathname.replace(/.*\/|\.html/g, "");
  try {
    // A step into the history while the page loads would replace it.
    await new Promise(done => addEventListener("load", () => setTimeout(done)));
    const next = await tests[page]();
    if (next) location.href = next === "reloaded" ? "usual.html?again" + location.hash : next + ".html";
    else console.log(`verdict: passed in ${matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"}`);
  } catch (error) {
    console.log(`verdict: on the page ${page}, ${error.message}`);
  }
})();
