// Who gets a key: the game, or the control that has the focus.

import { $ } from "./page.js";
import { onPlayKey } from "./play.js";
import { onReviewKey } from "./review.js";

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || $("setup").open) return;
  if (!$("reviewing").hidden) return onReviewKey(event);
  // A list would take a letter as a choice, such as F for Fast. It keeps Space and the arrows.
  if (event.target.closest("select") && /^(\S|Enter)$/.test(event.key)) event.preventDefault();
  // Enter sends a stack, as its button says. Space moves the card that has the focus.
  if (event.key === "Enter" && event.target.closest(".pick") && !$("send").hidden) event.preventDefault();
  if (!event.repeat) onPlayKey(event);
}

// A control that kept the focus would take the next Enter, which is meant to send a stack.
// Someone who moves by Tab keeps their place.
export function listenToKeys() {
  let pointing = false;
  document.addEventListener("pointerdown", () => (pointing = true));
  document.addEventListener("keydown", (event) => {
    pointing = false;
    onKey(event);
  });
  document.addEventListener("click", (event) => {
    const control = event.target.closest("button, summary");
    if (pointing || control === $("hint")) control?.blur();
  });
  $("pace").addEventListener("change", () => pointing && $("pace").blur());
  $("setup").addEventListener("close", () => $("new").blur());
}
