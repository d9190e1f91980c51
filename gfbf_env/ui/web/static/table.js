// Drawing a table, its story and its rules from what the server sent.

import { $, make, onSingleClick } from "./page.js";

const NAMES = { G: "Good", B: "Bad", R: "Greedy", S: "Sad", X: "Blank", "?": "Face-down card" };
const MANY = 9;

export function card(letter) {
  if (letter === " ") return make("span", { className: "card slot" });
  const src = `cards/${letter === "?" ? "back" : letter}.svg`;
  return make("img", { className: "card", src, alt: NAMES[letter], draggable: false });
}

// Held so that no face has to be fetched in the middle of a flip.
export const preloaded = Object.keys(NAMES).map(card);

const label = (text) => make("span", { className: "label" }, text);
const counted = (number) => `${number} card${number === 1 ? "" : "s"}`;

// With `pick`, each card is a button. Picks that are moves take single clicks only.
function cards(letters, pick, isMove) {
  return [...letters].map((letter, place) => {
    if (!pick || letter === " ") return card(letter);
    const button = make("button", { className: "pick", title: `${NAMES[letter]} (${letter})` });
    button.append(card(letter));
    if (isMove) onSingleClick(button, () => pick(letter, place));
    else button.addEventListener("click", () => pick(letter, place));
    return button;
  });
}

function pile(title, children) {
  const className = `cards ${title.toLowerCase()}${children.length > MANY ? " many" : ""}`;
  return make("div", { className: "pile" }, label(title), make("div", { className }, ...children));
}

function hand(table, seat, pick) {
  const letters = table.hands[seat];
  if (!letters) return [label("No cards")];
  if (!letters.includes("?")) return cards(letters, pick, table.phase === "keeping");
  const known = table.known[seat];
  const tallies = [...new Set(known)].map((kind) =>
    make("span", { className: "label tally known" }, card(kind), `${known.split(kind).length - 1}+`),
  );
  return [make("span", { className: "label tally" }, card("?"), counted(letters.length)), ...tallies];
}

function seatPanel(table, seat, pick) {
  const won = seat === table.winner;
  const tag = won ? "winner" : seat === table.owner && table.to_act !== null ? "owner" : "";
  const folders = table.names[seat].split(/(?<=[/\\])/); // a path wraps best after a slash
  const title = make("h3", {}, make("bdi", {}, ...folders.flatMap((each) => [each, make("wbr")])));
  if (tag) title.append(" ", make("span", { className: "tag" }, tag));
  const panel = make("section", { className: "seat", id: `seat-${seat}` }, title);
  panel.classList.toggle("acting", seat === table.to_act);
  panel.classList.toggle("winner", won);
  panel.append(
    pile("Party", cards(table.parties[seat].padEnd(table.goods_to_win))),
    pile("Hand", hand(table, seat, pick)),
  );
  return panel;
}

function stackNote(table) {
  const notes = [];
  if (table.stack) {
    const sent = table.stack_sent ? `: ${table.stack.length} left of ${table.stack_sent}` : "";
    const owner = table.names[table.owner];
    notes.push(`${owner === "You" ? "Your stack" : `Stack from ${owner}`}, top first${sent}`);
  }
  const leftOut = [...table.left_out.replaceAll("?", "")];
  if (leftOut.length) notes.push(`Left out: ${leftOut.join(" ")}`);
  return notes.join(" · ");
}

// `near` is the seat at the foot of the page. The others follow it in the order of play.
export function drawTable(table, near, { pickFromHand, pickFromStack } = {}) {
  const count = table.names.length;
  const turn = table.direction === "left" ? 1 : count - 1;
  const others = table.names.slice(1).map((_, place) => (near + turn * (place + 1)) % count);
  $("others").replaceChildren(...others.map((seat) => seatPanel(table, seat)));
  $("mine").replaceChildren(seatPanel(table, near, pickFromHand));
  $("starting").hidden = true;
  $("status").textContent = table.status;
  const winning = table.parties[table.winner]?.replace(/[^G]/g, "");
  const won = table.winner !== null;
  $("stack").replaceChildren(...cards(winning ?? (table.stack || " "), pickFromStack));
  $("stack").classList.toggle("many", !won && table.stack.length > MANY);
  $("stack-note").textContent = won ? "" : stackNote(table);
  document.body.dataset.phase = table.phase;
}

export function drawCaption(line) {
  $("caption").textContent = line?.text ?? "";
  $("caption").dataset.card = line?.card ?? "";
}

export function drawLog(lines) {
  const items = lines.map((line, place) => {
    const item = make("li", {}, line.text);
    item.dataset.card = line.card;
    item.classList.toggle("earlier-round", lines[place + 1]?.round > line.round);
    return item;
  });
  $("log").replaceChildren(...items.reverse());
}

export function drawRules(lines) {
  const items = lines.map(([letter, text]) => make("li", {}, letter ? card(letter) : "", text));
  $("lesson").replaceChildren(...items);
}

export function showControls(id) {
  for (const each of ["playing", "reviewing"]) $(each).hidden = each !== id;
  $("ending").hidden = id !== "playing";
  $("leave").hidden = id === "playing";
}
