// Stepping through a record.

import { setAddress } from "./address.js";
import { keptRecord } from "./history.js";
import { menu } from "./menu.js";
import { $, attempt, call, fillSelect, make, post, whileWaiting } from "./page.js";
import { drawCaption, drawRules, drawLog, drawTable, showControls } from "./table.js";

const MAX_BYTES = 16 << 20;

let record = null;
let loading = false;
const uploads = new Map(); // each text by its id, to send again after a restart of the server
const thinking = new Set(); // the bots that have yet to answer

const numberIn = (id) => ($(id).value === "" ? null : Number($(id).value));
const choices = () => ({
  move: numberIn("move"),
  seat: numberIn("viewer"),
  bot: $("critic").value || null,
  reveal: $("reveal").checked,
});

const wanted = () => JSON.stringify({ id: record.id, ...choices() });

// With neither an id nor a text, it opens the command's record. `chosen` is as in the address.
export async function openRecord({ id, text }, chosen = {}) {
  text ??= uploads.get(id) ?? keptRecord(id);
  record = await call("review", { id, text });
  uploads.set(record.id, text);
  const opened = { ...record, ...chosen };
  $("move").max = record.moves;
  $("move").value = opened.move ?? 0;
  $("reveal").checked = Boolean(opened.reveal);
  fillSelect($("viewer"), [["", "the mover"], ...record.names.entries()], opened.seat);
  fillSelect($("critic"), [["", "no bot"], ...menu.bots], opened.bot);
  noteChoices();
  drawRules(record.lesson);
  showControls("reviewing");
  $("notes").textContent = "";
  scrollTo(0, 0);
  await refresh();
}

function noteChoices() {
  const { move, seat, bot, reveal } = choices();
  setAddress({ review: record.id, move, seat: seat?.toString(), bot, reveal });
}

export async function readRecord(file) {
  if (file.size > MAX_BYTES) throw new Error("This file is too large for a record: the limit is 16 MB.");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  try {
    return new TextDecoder(encoding ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

// One request at a time, so that dragging the slider does not queue up every move on the way.
export async function refresh() {
  $("opinion").className = "stale";
  if (loading) return;
  loading = true;
  try {
    for (let shown; shown !== wanted(); ) {
      shown = wanted();
      const request = JSON.parse(shown);
      const frame = await call("frame", request);
      if ($("reviewing").hidden) return;
      draw(frame, request);
    }
  } finally {
    loading = false;
  }
  askBot();
}

// The table does not wait for the odds, since a bot may be slow or hang.
async function askBot() {
  const { bot } = choices();
  if (!bot) return drawOdds({ note: "Choose a bot under Ask to see its odds for each move." });
  $("odds-heading").textContent = `Asking ${$("critic").selectedOptions[0].text}\u2026`;
  if (thinking.has(bot)) return;
  thinking.add(bot);
  const asked = wanted();
  await whileWaiting(async () => {
    const reply = await post("odds", JSON.parse(asked)).catch((error) => ({ note: error.message }));
    thinking.delete(bot);
    if (loading) return;
    if (asked === wanted()) drawOdds(reply);
    else if (bot === choices().bot) askBot();
  });
}

function draw(frame, { move, seat }) {
  drawTable(frame.table, seat ?? 0);
  drawCaption(frame.last);
  drawLog(frame.log);
  $("position").textContent = `${move} / ${record.moves}`;
}

function drawOdds({ heading = "A bot's odds", odds = [], note }) {
  $("opinion").className = "";
  $("odds-heading").textContent = heading;
  $("odds").replaceChildren(...odds.map(oddsRow));
  $("odds-note").textContent = note;
}

function oddsRow({ label, chance, played }) {
  return make(
    "li",
    { className: played ? "played" : "" },
    make("span", {}, label, played ? make("span", { className: "tag" }, "played") : ""),
    make("progress", { value: chance, ariaLabel: label }),
    make("span", { className: "chance" }, `${Math.round(chance * 100)}%`),
  );
}

function step(moves) {
  $("move").stepUp(moves);
  noteChoices();
  attempt(refresh);
}

export function onReviewKey(event) {
  const moves = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!moves) return;
  event.preventDefault(); // or a list that has the focus would change too
  step(moves);
}

for (const id of ["move", "viewer", "critic", "reveal"]) {
  $(id).addEventListener("input", () => attempt(refresh));
  $(id).addEventListener("change", noteChoices);
}
$("back").addEventListener("click", () => step(-1));
$("next").addEventListener("click", () => step(1));
