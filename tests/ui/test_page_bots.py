"""On the page, odds and moves belong to the bot whose name they stand under."""

import numpy as np
import pytest
from games import play, started
from web_page import (
    MARKUP,
    ask,
    finished_record,
    look,
    odds,
    open_record,
    own_turn_to_build,
    settled,
    slide,
    told,
    true_odds,
)
from web_table import lobby

from gfbf_env.ui.seating import read_once
from gfbf_env.ui.web.lobby import Lobby

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore:bot .* was trained under")]

SCRIPT = """
import gfbf_env

def make_bot():
    return gfbf_env.load_bot("random")
"""


class Stubborn:
    """Always takes its first legal action, or always its last."""

    def __init__(self, name, end):
        self.name, self._end = name, end

    def probabilities(self, observations, action_masks):
        return np.eye(7)[[np.flatnonzero(mask)[self._end] for mask in action_masks]]


FIRST, LAST = Stubborn("first", 0), Stubborn("last", -1)


def table_with(*bots):
    return Lobby({"num_players": len(bots) + 1}, read_once(bots), "random", 0, 0)


def test_a_restart_with_other_bots_never_shows_one_under_anothers_name(visit):
    record, page = finished_record(), visit(table_with(FIRST, LAST))
    first, last = (true_odds(bot, record, 0) for bot in (FIRST, LAST))
    assert first != last
    open_record(page, record)
    assert ask(page, "first") == first

    page.server.restart(table_with(LAST, FIRST))
    page.keyboard.press("ArrowLeft")
    assert odds(settled(page)) == first
    assert page.inner_text("#critic option:checked") == "first"
    assert ask(page, "last") == last

    page.server.restart(table_with(FIRST))
    assert odds(told(page, "restarted")) == []
    assert "last" not in page.locator("#critic option").all_inner_texts()

    ask(page, "first")
    page.server.stop()
    page.select_option("#critic", label="random")
    assert not told(page, "not answering").is_visible("#odds li")


def test_a_deal_chosen_before_a_restart_has_those_bots_or_is_refused(visit):
    page = visit(table_with(FIRST, LAST))
    page.click("#new")
    settled(page).server.restart(table_with(LAST, FIRST))
    page.click("#deal")
    assert settled(page).locator("#others bdi").all_inner_texts() == ["first", "last"]
    page.click("#new")
    settled(page).server.restart(table_with(LAST))
    page.click("#deal")
    assert "not started with the bot 'first'" in settled(page).inner_text("#problem")


def test_a_bot_outside_its_own_rules_has_a_note(visit, tmp_path):
    page = visit(own_turn_to_build("champion", "solver", max_rounds=9), "phone")
    assert "champion was made for other rules" in page.inner_text("#notes")
    page.click("#hint")
    assert "solver was made for other rules" in settled(page).inner_text("#notes")
    look(page, tmp_path / "hint.png")
    for bot, players, options, note in (
        ("solver", "AB", {}, "differ in: open deck"),
        ("solver", "AB", {"open_deck": True}, ""),
        ("champion-v1", "ABC", {}, ""),
        ("champion-v1", "ABC", {"bad_stays": True}, "differ in: bad stays"),
    ):
        open_record(page, finished_record(players, **options))
        assert ask(page, bot)
        shown = page.inner_text("#odds-note")
        assert note in shown if note else "other rules" not in shown
    look(page, tmp_path / "note.png")


def test_solver_says_when_a_position_is_not_in_its_table(visit):
    env, page = started(num_players=2, open_deck=True), visit(lobby())
    snapshot = env.snapshot()
    play(env, snapshot["hands"][snapshot["owner"]][:3])  # a stack that it never builds
    open_record(page, env.record())
    ask(page, "solver")
    assert "no answer here" not in page.inner_text("#odds-note")
    slide(page, 3)
    assert "no answer here" in page.inner_text("#odds-note")


@pytest.mark.parametrize("reload", [True, False])
def test_the_commands_record_opens_in_a_used_tab(visit, reload):
    page = visit(own_turn_to_build())
    for players in (["Ann", "Bo"], ["Cy", "Di"]):
        page.server.restart(lobby(record=(finished_record(players), None, "bluffer")))
        if reload:
            page.reload()
        page.wait_for_selector(f"#mine bdi:text-is('{players[0]}')")
        assert "bluffer" in settled(page).inner_text("#odds-heading")
    page.click("#leave")
    settled(page).reload()
    assert settled(page).is_visible("#playing")


@pytest.mark.parametrize("size", ["phone", "sideways"])
def test_long_paths_and_equal_names_are_told_apart(visit, tmp_path, size):
    paths = [tmp_path / run / "checkpoints" / "final" / "bot.py" for run in ("ppo", "qpg")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(SCRIPT)
    page = visit(table_with(*paths, Stubborn(MARKUP, 0), Stubborn("random", 0)), size)
    names = page.locator("#others bdi").all_inner_texts()
    assert ["ppo" in names[0], "qpg" in names[1], *names[2:]] == [True, True, MARKUP, "random (2)"]
    look(page, tmp_path / "seats.png")
    page.click("#new")
    assert settled(page).locator("#opponents option:checked").all_inner_texts() == names
    look(page, tmp_path / "menu.png")
    page.select_option("#players", "2")
    page.click("#deal")
    assert settled(page).inner_text("#others bdi") == names[0]
    assert page.locator("#injected").count() == 0
