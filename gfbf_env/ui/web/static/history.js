// This browser's games, so that neither a new deal nor a closed tab discards one.

import { menu } from "./menu.js";
import { $, attempt, make, recall, remember } from "./page.js";

const MAX_GAMES = 500;

// Those that ended, with their records, and those that the running server can resume.
const kept = () => (recall("games", localStorage) ?? []).filter(({ run, record }) => record || run === menu.run);

export const keptRecord = (id) => kept().find((each) => each.id === id)?.record;

export function keepGame({ id, turn, table, record }) {
  const before = kept();
  const number = before.find((each) => each.id === id)?.number ?? (before[0]?.number ?? 0) + 1;
  const others = before.filter((each) => each.id !== id);
  const games = [{ id, number, turn, run: menu.run, status: table.status, record }, ...others]
    .sort((a, b) => b.number - a.number)
    .slice(0, MAX_GAMES);
  // If the browser's storage is full, the oldest make room.
  while (games.length && !remember("games", games, localStorage)) games.pop();
}

export function saveRecord(text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  make("a", { href, download: "gfbf-game.json" }).click();
}

const button = (label, task) => make("button", { onclick: () => attempt(task) }, label);

// Every game but the `current` one.
export function drawHistory(current, resume, review) {
  const earlier = kept().filter(({ id }) => id !== current);
  const rows = earlier.map(({ id, number, status, record }) => {
    const buttons = record
      ? [button("Review", () => review({ id })), button("Save", () => saveRecord(record))]
      : [button("Resume", () => resume(id))];
    return make("li", {}, make("span", {}, `${number}. ${status}`), ...buttons);
  });
  $("earlier").replaceChildren(...rows);
  $("history").hidden = !rows.length;
}
