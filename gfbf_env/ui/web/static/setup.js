// The dialog that chooses the players of a new game.

import { menu } from "./menu.js";
import { $, fillSelect, make } from "./page.js";

export const chosenOpponents = () => [...$("opponents").querySelectorAll("select")].map((s) => s.value);

export function openSetup(opponents) {
  for (const option of $("players").options) option.disabled = option.value in menu.refusals;
  $("refusals").textContent = Object.values(menu.refusals).join(" ");
  $("players").value = opponents.length + 1;
  drawOpponents(opponents);
  $("setup").showModal();
}

function drawOpponents(keys) {
  const rows = Array.from({ length: $("players").value - 1 }, (_, row) => {
    const select = fillSelect(make("select"), menu.bots, keys[row] ?? keys[0]);
    return make("label", {}, `Opponent ${row + 1}`, select);
  });
  $("opponents").replaceChildren(...rows);
}

$("players").addEventListener("input", () => drawOpponents(chosenOpponents()));
