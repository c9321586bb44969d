// Pointing at an element with data-note shows the note, and sets --light on the elements that
// its data-lights names. Each .keys panel is one Tab stop; the arrow keys move within it.
"use strict";
let current = null;

function light(source, on) {
  source.classList.toggle("current", on);
  for (const [id, weight] of Object.entries(JSON.parse(source.dataset.lights))) {
    const target = document.getElementById(id);
    if (target) target.style.setProperty("--light", on ? weight : 0);
  }
}

function show(event) {
  const source = event.target.closest("[data-note]");
  if (!source) return;
  if (current) light(current, false);
  light((current = source), true);
  document.getElementById("note").textContent = source.dataset.note;
}
document.addEventListener("mouseover", show);
document.addEventListener("focusin", show);

for (const panel of document.querySelectorAll(".keys")) {
  const items = [...panel.querySelectorAll("[data-note]")];
  if (items.length) items[0].tabIndex = 0;
  panel.addEventListener("keydown", (event) => {
    const at = items.indexOf(event.target);
    const moves = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1 };
    const next = items[moves[event.key]];
    if (at < 0 || !next) return;
    event.preventDefault();
    items.forEach((item) => (item.tabIndex = item === next ? 0 : -1));
    next.focus();
  });
}
