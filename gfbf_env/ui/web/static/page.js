// Small helpers for the page, and the calls to the server.

export const $ = (id) => document.getElementById(id);

// Strings among the children become text nodes, so a name can never be markup.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function complain(message) {
  if ($("problem").textContent === (message ?? "")) return;
  $("problem").textContent = message ?? "";
  $("problem").hidden = !message;
  if (message) $("problem").scrollIntoView({ block: "nearest" });
}

export const NO_ANSWER = "The table's server is not answering. Is gfbf still running?";

// These calls wait for no bot, so a long silence means that the reply was lost.
const PROMPT_CALLS = ["menu", "game", "move"];
const SILENCE_MILLISECONDS = 30_000;

let calls = 0;

// The style sheet shows #waiting only once a call has taken a while.
export async function call(name, request = {}) {
  $("waiting").hidden = !++calls;
  try {
    return await post(name, request);
  } finally {
    $("waiting").hidden = !--calls;
  }
}

export async function post(name, request) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
    signal: PROMPT_CALLS.includes(name) ? AbortSignal.timeout(SILENCE_MILLISECONDS) : null,
  };
  let response, data;
  try {
    response = await fetch(`api/${name}`, options);
    data = response.status === 500 ? { error: "The server failed. See its terminal." } : await response.json();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (!response.ok) throw Object.assign(new Error(data.error), { status: response.status });
  return data;
}

let waits = 0;

export async function whileWaiting(task) {
  document.body.ariaBusy = String(++waits > 0);
  try {
    await task();
  } finally {
    document.body.ariaBusy = String(--waits > 0);
  }
}

let blockers = 0;
export const isBusy = () => blockers > 0;

let recover = null;
export const onGone = (task) => (recover = task);

// Runs something that the person asked for, and shows what goes wrong.
// Moves wait for a task that `blocks`. A question to a bot does not, since it may never answer.
export const attempt = (task, blocks = true) =>
  whileWaiting(async () => {
    blockers += blocks;
    complain(null);
    try {
      await task();
    } catch (error) {
      if (error.status === 404) await recover().catch((failure) => complain(failure.message));
      else complain(error.message);
    } finally {
      blockers -= blocks;
    }
  });

// The second click of a double click would land on the next turn's button.
export function onSingleClick(element, task) {
  element.addEventListener("click", (event) => event.detail > 1 || task());
}

// By default it is kept for each tab apart, and through a reload. Gives false if there is no room.
export function remember(key, value, storage = sessionStorage) {
  try {
    storage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export const recall = (key, storage = sessionStorage) => JSON.parse(storage.getItem(key));

export function fillSelect(select, entries, chosen) {
  select.replaceChildren(...entries.map(([value, label]) => make("option", { value }, label)));
  select.value = chosen ?? "";
  if (select.selectedIndex < 0) select.selectedIndex = 0;
  return select;
}
