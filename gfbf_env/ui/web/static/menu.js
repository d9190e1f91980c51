// What the running server offers. Its `bots` are pairs of a key and a label.

import { call } from "./page.js";

export let menu = null;

export async function loadMenu() {
  menu = await call("menu");
}
