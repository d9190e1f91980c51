// The person's game: building a stack, making moves, and what follows them.

import { setAddress } from "./address.js";
import { drawHistory, keepGame, saveRecord } from "./history.js";
import { menu } from "./menu.js";
import { $, NO_ANSWER, attempt, call, complain, isBusy, make, onSingleClick, post, recall, remember } from "./page.js";
import { openRecord } from "./review.js";
import { actOut } from "./scenes.js";
import { drawCaption, drawRules, drawLog, drawTable, showControls } from "./table.js";

const BUTTONS = ["flip", "pass", "send", "undo", "hint", "stop", "again", "review", "save"];
const LONG_WAIT_SECONDS = 3;

let game = null; // as the server last sent it, with its id and the run of that server
let draft = ""; // the stack being built; the server hears of it only when it is sent

export const lastOpponents = () => (game?.run === menu.run ? game.opponents : null);

export async function newGame(opponents) {
  const fresh = await call("new_game", { opponents });
  await show(fresh.id, fresh);
}

export const load = async (id) => show(id, await call("game", { id }));
export const listGames = () => drawHistory($("playing").hidden ? null : game.id, load, openRecord);

// Shows the moves that were made without this tab seeing them.
export async function catchUp() {
  const shown = game;
  if (!shown?.question && !shown?.thinking) return;
  const reply = await call("game", { id: shown.id, turn: shown.turn });
  const isNews = reply.turn !== shown.turn || !reply.question || shown.thinking;
  if (isNews && isShown(shown) && !isBusy()) await attempt(() => show(shown.id, reply));
}

const isShown = (reply) => game === reply && !$("playing").hidden;

// Shows this tab's game, or deals one if the server has none for it.
export async function resume() {
  if (!recall("game")) return newGame(menu.opponents);
  try {
    await load(recall("game"));
  } catch (error) {
    if (error.status !== 404) throw error;
    await newGame(menu.opponents);
    complain("The server was restarted, or ran out of room, so here is a new game.");
  }
}

// After the server has lost games: says what became of the one on the table. It deals none,
// since every tab left open would use up one of the command's seeds.
export async function reconnect() {
  if (game.record) return "You can still review or save this game.";
  try {
    await load(game.id);
    return "This game goes on.";
  } catch (error) {
    if (error.status !== 404) throw error;
    game = { ...game, question: null, thinking: false, table: { ...game.table, status: "This game cannot go on" } };
    drawTurn();
    return "It no longer has this game. Press Play again for a new one.";
  }
}

// Shows a reply, and then each one that follows while the bots think.
async function show(id, reply) {
  let since = Date.now();
  for (let next = { ...reply, id, run: menu.run }; ; ) {
    await showReply(next);
    if (!isShown(next) || !next.thinking) return;
    const { turn, table } = next;
    for (reply = next; reply.thinking && reply.turn === turn; ) {
      drawWait(table.names[table.to_act], Math.round((Date.now() - since) / 1000));
      reply = await post("game", { id, turn });
      if (!isShown(next)) return;
    }
    [next, since] = [{ ...reply, id, run: menu.run }, Date.now()];
  }
}

function drawWait(name, seconds) {
  const long = seconds >= LONG_WAIT_SECONDS;
  const advice = long ? ` It has taken ${seconds} seconds. If it has hung, stop the game and restart gfbf.` : "";
  $("question").textContent = `Waiting for ${name} to move.${advice}`;
  offer(long ? ["stop"] : []);
}

async function showReply(next) {
  game = next;
  setAddress({ game: next.id });
  remember("game", next.id);
  keepGame(next);
  draft = recall("draft")?.at === draftKey() ? recall("draft").cards : "";
  const stillShown = () => isShown(next);
  showControls("playing");
  listGames();
  drawRules(next.lesson);
  offer([]);
  $("question").textContent = $("advice").textContent = "";
  $("notes").textContent = next.notes.join(" ");
  for (const [place, event] of next.events.entries()) {
    drawLog(next.log.slice(0, Math.max(0, next.log.length - next.events.length + place)));
    await actOut(event, next.table.viewer, stillShown);
    if (!stillShown()) return;
  }
  drawLog(next.log);
  drawCaption(next.log.at(-1));
  drawTurn();
  if (next.question) $("mine").scrollIntoView({ block: "nearest" });
  if (next.fault) complain(`The game has stopped, and you can save it: ${next.fault}`);
}

const draftKey = () => `${game.id} ${game.turn}`;
const isAsked = (phase) => Boolean(game?.question) && game.table.phase === phase;

function handLeft() {
  return [...draft].reduce((hand, card) => hand.replace(card, ""), game.table.hands[game.table.viewer]);
}

function drawTurn() {
  const { table, question } = game;
  const building = isAsked("building");
  const choosing = building || isAsked("keeping");
  const hands = table.hands.map((hand, seat) => (seat === table.viewer ? handLeft() : hand));
  const picks = { pickFromHand: choosing && pick, pickFromStack: building && unpick };
  drawTable(building ? { ...table, hands, stack: draft } : table, table.viewer, picks);
  $("question").textContent = question ?? "";
  const letters = [...new Set(handLeft())].join(", ");
  const typing = make("span", { className: "typing" }, `, or type ${letters}`);
  if (building && !draft) $("stack-note").replaceChildren("Pick cards from your hand", typing);
  $("pass").firstChild.textContent = table.phase === "returned" ? "Take back" : "Pass";
  $("send").disabled = $("undo").disabled = !draft;
  if (!question) offer(game.record ? ["again", "review", "save"] : ["again"]);
  else if (choosing) offer(building ? ["send", "undo", "hint"] : ["hint"]);
  else offer(table.must_flip ? ["flip"] : ["flip", "pass", "hint"]);
}

function offer(ids) {
  for (const id of BUTTONS) $(id).hidden = !ids.includes(id);
}

function setDraft(cards) {
  const tabbing = document.activeElement.matches(".pick:focus-visible");
  draft = cards;
  remember("draft", { at: draftKey(), cards });
  drawTurn();
  // Someone who moves by Tab keeps their place.
  if (tabbing) (document.querySelector(".hand .pick") ?? $("send")).focus();
  else document.activeElement.blur();
}

function pick(card) {
  if (isBusy() || !handLeft().includes(card)) return;
  if (isAsked("keeping")) answer(card);
  else if (isAsked("building") && draft.length < (game.maxStack ?? Infinity)) setDraft(draft + card);
}

function unpick(_, place) {
  if (!isBusy()) setDraft(draft.slice(0, place) + draft.slice(place + 1));
}

// Asks about the turn on the table. If that turn has passed, it shows the game as it stands.
async function askAboutTurn(ask) {
  const asked = game;
  try {
    await ask({ id: asked.id, turn: asked.turn }, () => isShown(asked));
  } catch (error) {
    const lost = error.message === NO_ANSWER;
    if (!lost && error.status !== 409) throw error;
    if (!isShown(asked)) return;
    const reply = await call("game", { id: asked.id, turn: asked.turn });
    if (!isShown(asked)) return;
    if (!lost) complain(error.message);
    else if (reply.turn === asked.turn) complain("That did not get through. Try again.");
    await show(asked.id, reply);
  }
}

function answer(text) {
  const move = async (turn, stillShown) => {
    const reply = await call("move", { ...turn, answer: text });
    if (stillShown()) await show(turn.id, reply);
  };
  if (!isBusy()) attempt(() => askAboutTurn(move));
}

let hinting = false;

async function hint(turn, stillShown) {
  $("advice").textContent = hinting ? "The bot that gives hints has not answered yet." : "Asking for a hint\u2026";
  if (hinting) return;
  hinting = true;
  try {
    const { hint, note } = await post("hint", turn);
    if (!stillShown()) return;
    $("advice").textContent = hint;
    $("notes").textContent = [...new Set([...game.notes, note])].join(" ");
  } catch (error) {
    $("advice").textContent = "";
    throw error;
  } finally {
    hinting = false;
  }
}

export function onPlayKey(event) {
  const key = event.key.toUpperCase();
  const onControl = event.target.closest("button:not(.pick), summary");
  const ids = { F: "flip", P: "pass", H: "hint", BACKSPACE: "undo", ENTER: !onControl && "send" };
  if (ids[key] && !$(ids[key]).hidden) $(ids[key]).click();
  else if (key.length === 1 && game) pick(key);
}

onSingleClick($("flip"), () => answer("flip"));
onSingleClick($("pass"), () => answer("pass"));
onSingleClick($("send"), () => answer(draft));
onSingleClick($("hint"), () => isBusy() || attempt(() => askAboutTurn(hint), false));
onSingleClick($("stop"), () => attempt(() => call("stop", { id: game.id })));
onSingleClick($("save"), () => saveRecord(game.record));
onSingleClick($("review"), () => attempt(() => openRecord({ id: game.id, text: game.record })));
$("undo").addEventListener("click", () => unpick(null, draft.length - 1));
