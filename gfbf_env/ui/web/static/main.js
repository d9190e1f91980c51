// Starting the page, following its address, and keeping it in step with the server.

import { address, forgetAddress } from "./address.js";
import { keptRecord } from "./history.js";
import { listenToKeys } from "./keys.js";
import { loadMenu, menu } from "./menu.js";
import { $, NO_ANSWER, attempt, call, complain, isBusy, onGone, onSingleClick } from "./page.js";
import { catchUp, lastOpponents, listGames, load, newGame, reconnect, resume } from "./play.js";
import { openRecord, readRecord, refresh } from "./review.js";
import { chosenOpponents, openSetup } from "./setup.js";
import { drawRules } from "./table.js";

const POLL_MILLISECONDS = 2000;

async function openAddress() {
  const { game, review, ...chosen } = address();
  try {
    if (game) return await load(game);
    if (review) return await openRecord({ id: review }, chosen);
  } catch (error) {
    if (error.status !== 404) throw error;
    forgetAddress();
    if (keptRecord(game)) return openRecord({ id: game }, { move: Number.MAX_SAFE_INTEGER });
    const instead = menu.hasRecord ? "the record that it was given" : "a new game";
    complain(`The server was restarted, or ran out of room, so here is ${instead}.`);
  }
  await (menu.hasRecord ? openRecord({}) : newGame(menu.opponents));
}

async function start() {
  await loadMenu();
  drawRules(menu.lesson);
  listGames();
  await openAddress();
}

// The server was restarted, or has dropped what the page shows.
async function recover() {
  const run = menu?.run;
  await loadMenu();
  const cause = run === menu.run ? "The server ran out of room." : "The server was restarted.";
  listGames();
  if (menu.hasRecord && run !== menu.run) {
    await openRecord({});
    complain(`${cause} Here is the record that it was given.`);
  } else if (!$("playing").hidden) {
    complain(`${cause} ${await reconnect()}`);
  } else {
    complain(`${cause} The record is open again, with the bots that it has now.`);
    await openAddress();
  }
}

// Several requests may find out at the same time.
let recovering = null;
const recoverOnce = () => (recovering ??= recover().finally(() => (recovering = null)));

const wasRestarted = async () => (await call("menu")).run !== menu?.run;

// For a task that uses the menu, which must be the running server's.
const withMenu = (task) =>
  attempt(async () => {
    if (await wasRestarted()) await recoverOnce();
    complain(null);
    await task();
  });

// Another tab may have moved, a reply may have been lost, or the server may have come or gone.
async function keepInStep() {
  if (document.hidden || isBusy()) return;
  try {
    const restarted = await wasRestarted();
    if (isBusy()) return;
    const wasSilent = $("problem").textContent === NO_ANSWER;
    if (wasSilent) complain(null);
    if (wasSilent && !$("starting").hidden) await attempt(start);
    else if (restarted) await attempt(recoverOnce);
    else if ($("reviewing").hidden) await catchUp();
    else if (wasSilent) await attempt(refresh);
  } catch (error) {
    if (error.status === 404) await attempt(recoverOnce);
    else if (!isBusy()) complain(error.message);
  }
}

async function watchServer() {
  await keepInStep();
  setTimeout(watchServer, POLL_MILLISECONDS);
}

const usualOpponents = () => lastOpponents() ?? menu.opponents;

$("new").addEventListener("click", () => withMenu(() => openSetup(usualOpponents())));
$("deal").addEventListener("click", () => withMenu(() => newGame(chosenOpponents())));
onSingleClick($("again"), () => withMenu(() => newGame(usualOpponents())));
onSingleClick($("leave"), () => withMenu(resume));

$("open").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => {
  const [file] = $("file").files;
  if (file) withMenu(async () => openRecord({ text: await readRecord(file) }));
  $("file").value = "";
});
$("show-rules").addEventListener("click", () => {
  $("rules").open = true;
  $("rules").scrollIntoView();
});

$("pace").value = localStorage.getItem("pace") ?? "1";
$("pace").addEventListener("change", () => localStorage.setItem("pace", $("pace").value));

listenToKeys();
onGone(recoverOnce);
addEventListener("popstate", () => attempt(openAddress));
addEventListener("storage", () => menu && keepInStep().then(listGames));
document.addEventListener("visibilitychange", keepInStep);
setTimeout(watchServer, POLL_MILLISECONDS);
await attempt(start);
if (!$("starting").hidden) $("starting").textContent = "There is no game yet. Try New game.";
