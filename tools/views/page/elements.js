// Small helpers for making the page's parts. Users' text goes in only as text.
"use strict";

/** @typedef {(changes: Partial<View>, replace?: boolean) => void} Go */

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function control(id) {
  return /** @type {HTMLInputElement} */ (element(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function make(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * A button that looks like a link. Its `mark` finds it again after the page is drawn afresh, so that it keeps the focus.
 * @param {string} text
 * @param {string} mark
 * @param {() => void} action
 */
function link(text, mark, action) {
  const button = make("button", "link", text);
  button.dataset.mark = mark;
  button.addEventListener("click", action);
  return button;
}

/**
 * A table whose last column is a name, and whose others are numbers.
 * @param {(Node | string)[]} headings
 * @param {(Node | string)[][]} rows
 */
function tableOf(headings, rows) {
  const last = headings.length - 1;
  return make("table", "", make("tr", "", ...headings.map((heading, i) => make("th", i < last ? "r" : "name", heading))),
              ...rows.map(row => make("tr", "", ...row.map((cell, i) => make("td", i < last ? "r" : "name", cell)))));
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
