"""Driving the web table's page, and checking how it looks."""

import contextlib
import functools
import json
import random

import pytest
from games import finish, started
from web_table import any_answer, lobby, serving

import gfbf_env
from gfbf_env.ui.session import GameSession

SIZES = {
    "desktop": {"width": 1280, "height": 660},
    "phone": {"width": 375, "height": 553},
    "sideways": {"width": 667, "height": 331},
}
every_size = pytest.mark.parametrize("size", SIZES)
MARKUP = "<img src=x id=injected>"

# Whatever sticks out of its parent or the window, is clipped, or lies on a sibling.
LAYOUT_FAULTS = """() => {
  const faults = [], name = (e) => `${e.tagName}#${e.id}.${e.className}`;
  const shown = (e) => e.checkVisibility() && !e.closest("option, #log li, #waiting");
  const isInline = (e) => getComputedStyle(e).display === "inline";
  for (const e of [...document.querySelectorAll("body *")].filter(shown)) {
    const a = e.getBoundingClientRect(), p = e.parentElement.getBoundingClientRect();
    if (a.left < 0 || a.right > innerWidth) faults.push(`${name(e)} is off the screen`);
    if (e.matches("dialog") || isInline(e)) continue;
    if (a.left < p.left - 1 || a.right > p.right + 1 || a.bottom > p.bottom + 1)
      faults.push(`${name(e)} is outside its parent`);
    if (e.scrollWidth > e.clientWidth + 1) faults.push(`${name(e)} is cut off`);
    for (let o = e.nextElementSibling; o; o = o.nextElementSibling) {
      const b = o.getBoundingClientRect();
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      const floats = o.matches("dialog, #playing");
      if (shown(o) && !floats && across > 1 && down > 1)
        faults.push(`${name(e)} overlaps ${name(o)}`);
    }
  }
  return faults;
}"""

# Text with less than WCAG's contrast of 4.5 to 1 against any colour of what lies behind it.
FAINT_TEXT = """() => {
  const colours = (text) => [...text.matchAll(/rgba?\\((.*?)\\)/g)]
    .map((found) => found[1].split(",").map(Number)).filter((each) => each[3] !== 0);
  const behind = (e) => {
    const style = getComputedStyle(e);
    const own = colours(style.backgroundImage + style.backgroundColor);
    return own.length ? own : behind(e.parentElement);
  };
  const opacity = (e) => (e ? getComputedStyle(e).opacity * opacity(e.parentElement) : 1);
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const light = (rgb) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) => sum + weight * linear(rgb[i] / 255), 0.05);
  const hasText = (e) => [...e.childNodes].some((node) => node.data?.trim() && node.nodeType === 3);
  const texts = [...document.querySelectorAll("body *")].filter(hasText);
  return texts.filter((e) => e.checkVisibility()).flatMap((e) => behind(e).flatMap((back) => {
    const [ink] = colours(getComputedStyle(e).color), alpha = opacity(e) * (ink[3] ?? 1);
    const ratio = light(ink.map((c, i) => c * alpha + back[i] * (1 - alpha))) / light(back);
    return Math.max(ratio, 1 / ratio) < 4.5 ? [e.textContent] : [];
  }));
}"""

# Whether all of an element is in the window as it stands, with nothing on top of it.
IN_VIEW = """(e) => {
  const box = e.getBoundingClientRect(), x = box.left + box.width / 2;
  return [box.top + 2, box.bottom - 2].every((y) => e.contains(document.elementFromPoint(x, y)));
}"""


class Server:
    """A table that can be stopped, and started again at the same address."""

    def __init__(self, table):
        self._running = contextlib.ExitStack()
        self._client = self._running.enter_context(serving(table))
        self.url = self._client.url

    def stop(self):
        self._running.close()

    def restart(self, table):
        self.stop()
        self._running.enter_context(serving(table, self._client.port))


def new_tab(context, url):
    page = context.new_page()
    page.goto(url)
    return settled(page)


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def look(page, path):
    page.mouse.move(0, 0)
    page.screenshot(path=path)
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert page.evaluate(FAINT_TEXT) == []


def in_view(page, selector):
    found = page.locator(f"{selector} >> visible=true").all()
    return bool(found) and all(each.evaluate(IN_VIEW) for each in found)


def told(page, words):
    """Wait until the page gives a message with these words."""
    page.wait_for_selector(f"#problem:has-text('{words}')")
    return settled(page)


def saved(page, button="#save"):
    with page.expect_download() as download:
        page.click(button)
    return gfbf_env.load_record(download.value.path())


def finished_record(players=("Ann", "Bo"), seed=0, **options):
    env = started(seed, num_players=len(players), **options)
    finish(env)
    return env.record(list(players))


def open_record(page, record):
    upload(page, json.dumps(record.to_dict()))


def ask(page, label):
    page.select_option("#critic", label=label)
    return odds(settled(page))


def odds(page):
    return page.locator(".chance").all_inner_texts()


def true_odds(bot, record, move):
    obs = record.env(move).last()[0]
    loaded, mask = gfbf_env.load_bot(bot, rules=record.rules), obs["action_mask"]
    chances = loaded.probabilities(obs["observation"][None], mask[None])[0][mask == 1]
    return [f"{int(each * 100 + 0.5)}%" for each in chances]


def cards(page, selector):
    return page.locator(f"{selector} img").evaluate_all("all => all.map(image => image.alt)")


def seen(page):
    return page.inner_text("main"), cards(page, "main")


def phase(page):
    now = page.get_attribute("body", "data-phase")
    return "forced" if page.is_visible("#flip") and not page.is_visible("#pass") else now


def click_in_place(page, selector):
    # Playwright's own click scrolls the page if it must wait for a card to stop rising.
    target = page.locator(selector).first
    box = target.bounding_box()
    assert target.evaluate(IN_VIEW), f"{selector} cannot be clicked without scrolling"
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def take_turn(page, answer, by_mouse):
    building, button = page.is_visible("#send"), answer
    if answer not in ("flip", "pass"):
        button = "send" if building else None
        for card in answer:
            if by_mouse:
                click_in_place(page, f".hand .pick[title$='({card})']")
            else:
                page.keyboard.press(card.lower())
    if button and by_mouse:
        click_in_place(page, f"#{button}")
    elif button:
        page.keyboard.press("Enter" if button == "send" else button[0])
    assert not settled(page).is_visible("#problem")


@functools.cache
def short_game_with_every_phase(rules):
    """Its seed, the person's turns as (phase, answer), and its record. Browser turns are slow."""
    seats = [None, *[gfbf_env.load_bot("random")] * (rules.num_players - 1)]
    for seed in range(5000):
        session, rng, turns = GameSession(rules, seats, 0, seed), random.Random(seed), []
        list(session.play_bots())
        while not session.over and len(turns) < 16:
            view = session.view
            turns.append(("forced" if view["must_flip"] else view["phase"], any_answer(view, rng)))
            session.answer(turns[-1][1])
            list(session.play_bots())
        if session.over and len(dict(turns)) == 5 and "pass" in [each for _, each in turns]:
            return seed, turns, session.record()
    raise AssertionError("no such game")


def upload(page, text, encoding="utf-8"):
    file = {"name": "game.json", "mimeType": "application/json", "buffer": text.encode(encoding)}
    page.set_input_files("#file", file)
    settled(page)


def slide(page, move):
    page.fill("#move", str(move))
    settled(page)


def own_turn_to_build(bot="always-pass", hint="heuristic", **options):
    """A two-player table at which the person is dealt the first stack, a Good and a Bad."""
    for seed in range(100):
        deal = started(seed, num_players=2, **options).snapshot()
        if deal["owner"] == 0 and {"G", "B"} <= set(deal["hands"][0]):
            return lobby(bot, seed, hint, num_players=2, **options)
    raise AssertionError("no such deal")
