"use strict";
// The page reads well without this. It adds filters, the theme switch and marks on changed words.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const MOST_WORDS = 1500;

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function filter() {
  const words = document.getElementById("search").value.toLowerCase().split(/\s+/);
  const prompt = document.getElementById("prompt")?.value;
  const statuses = all("#filters :checked").map((box) => box.value);
  let shown = 0;
  for (const section of all(".prompt")) {
    section.hidden = Boolean(prompt) && section.id !== prompt;
    for (const row of all(".case", section)) {
      const text = row.textContent.toLowerCase();
      row.hidden = !statuses.includes(row.dataset.status) || !words.every((w) => text.includes(w));
      if (!row.hidden && !section.hidden) shown += 1;
    }
  }
  document.getElementById("shown").textContent = `${shown} of ${all(".case").length} cases`;
}

// For each side, the positions of its words in a longest common subsequence.
function common(left, right) {
  const lengths = Array.from({ length: left.length + 1 }, () => new Uint16Array(right.length + 1));
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      const skip = Math.max(lengths[i + 1][j], lengths[i][j + 1]);
      lengths[i][j] = left[i] === right[j] ? lengths[i + 1][j + 1] + 1 : skip;
    }
  }
  const kept = [new Set(), new Set()];
  for (let i = 0, j = 0; i < left.length && j < right.length; ) {
    if (left[i] === right[j]) {
      kept[0].add(i++);
      kept[1].add(j++);
    } else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return kept;
}

function markChanges(row) {
  const panes = all(":scope > div > .beside pre", row);
  const sides = panes.map((pane) => pane.textContent.match(/\s*\S+\s*/g) ?? []);
  if (panes.length !== 2 || sides.some((words) => words.length > MOST_WORDS)) return;
  const kept = common(...sides.map((words) => words.map((word) => word.trim())));
  const marked = (word) => Object.assign(document.createElement("mark"), { textContent: word });
  panes.forEach((pane, side) => {
    pane.replaceChildren(...sides[side].map((w, at) => (kept[side].has(at) ? w : marked(w))));
  });
}

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", switchTheme);

all(".case[open]").forEach(markChanges);
document.addEventListener("toggle", ({ target }) => target.matches(".case[open]") && markChanges(target), true);

const filters = document.getElementById("filters");
if (filters) {
  filters.hidden = false;
  filters.addEventListener("input", filter);
  filters.addEventListener("change", filter);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target.id !== "search" && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      document.getElementById("search").focus();
    }
  });
  filter();
}
