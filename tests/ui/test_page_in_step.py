"""The page shows the game that its address names, whatever tabs, the network and bots do."""

import threading

import pytest
from paths import FORMATS
from web_page import (
    cards,
    finished_record,
    in_view,
    look,
    new_tab,
    open_record,
    own_turn_to_build,
    saved,
    seen,
    settled,
    slide,
    take_turn,
    told,
)

from gfbf_env.ui.web import games

pytestmark = pytest.mark.browser


def test_a_second_tab_and_a_reopened_one_follow_the_same_game(visit):
    first = visit(own_turn_to_build())
    second = new_tab(first.context, first.url)
    assert seen(second) == seen(first)
    take_turn(first, "GB", by_mouse=False)
    second.wait_for_selector("#flip")
    shown = seen(first)
    assert seen(settled(second)) == shown
    first.close()
    assert seen(new_tab(second.context, first.url)) == shown


@pytest.mark.parametrize("keys", ["h", "b\n"])
def test_a_tab_that_is_behind_gets_no_hint_and_makes_no_move(visit, keys):
    table = own_turn_to_build()
    page = visit(table)
    page.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")
    page.reload()  # a hidden tab does not ask the server for news
    settled(page)
    table.move({"id": page.url.partition("game=")[2], "turn": 0, "answer": "g"})
    page.keyboard.type(keys)
    assert told(page, "already played").is_visible("#flip")
    assert (page.inner_text("#advice"), cards(page, "#stack")) == ("", ["Good"])


def test_back_and_forward_move_between_games_and_reviews(visit):
    page = visit(own_turn_to_build())
    take_turn(page, "G", by_mouse=False)
    shown = [seen(page)]
    page.click("#new")
    settled(page).click("#deal")
    shown.append(seen(settled(page)))
    open_record(page, finished_record())
    slide(page, 3)
    review = page.inner_html("#others")
    for game in reversed(shown):
        page.go_back()
        assert seen(settled(page)) == game
    for _ in shown:
        page.go_forward()
        settled(page)
    for tab in (page, new_tab(page.context, page.url)):
        assert (tab.input_value("#move"), tab.inner_html("#others")) == ("3", review)


def lose_reply(route):
    route.fetch()
    route.abort()


def test_a_move_whose_reply_is_lost_is_shown_with_no_error(visit):
    page = visit(own_turn_to_build())
    page.route("**/api/move", lambda route: route.abort(), times=1)
    page.keyboard.type("gg\n")
    assert cards(told(page, "did not get through"), "#stack") == ["Good", "Good"]
    page.route("**/api/move", lose_reply)
    page.keyboard.press("Enter")
    assert settled(page).is_visible("#flip")
    assert not page.is_visible("#problem")

    page.route("**/api/game", lambda route: route.abort())
    page.keyboard.press("f")
    told(page, "not answering").unroute("**/api/game")
    page.wait_for_selector("#seat-0 .party img")
    assert not page.is_visible("#problem")


class Hanging:
    name = "sleeper"

    def __init__(self):
        self.awake = threading.Event()

    def new_player(self, rng):
        return self

    def act(self, view):
        self.awake.wait(60)
        return int(view.action_mask.argmax())


@pytest.fixture
def sleeper(monkeypatch):
    monkeypatch.setattr(games, "PATIENCE", 0.2)
    bot = Hanging()
    yield bot
    bot.awake.set()


def test_a_bot_that_hangs_is_named_and_its_game_can_be_stopped(visit, sleeper, tmp_path):
    page = visit(own_turn_to_build(sleeper), "phone")
    page.keyboard.type("g\n")
    page.wait_for_selector("#question:has-text('Waiting for sleeper')")
    page.reload()
    page.wait_for_selector("#stop")
    assert in_view(page, "#question, #stop")
    assert not page.is_visible("#waiting")
    look(page, tmp_path / "hung.png")
    page.click("#stop")
    record = saved(told(page, "has stopped"))
    assert list(map(str, record.moves)) == ["0 good", "0 pass"]
    sleeper.awake.set()
    page.reload()
    assert saved(settled(page)) == record


def test_a_slow_bots_move_comes_when_it_is_made(visit, sleeper):
    page = visit(own_turn_to_build(sleeper))
    page.keyboard.type("g\n")
    page.wait_for_selector("#question:has-text('Waiting for sleeper')")
    sleeper.awake.set()
    assert "sleeper flips a Good" in settled(page).inner_text("#log")


def test_a_hint_or_odds_that_hang_hold_up_neither_moves_nor_the_review(visit, sleeper):
    page = visit(own_turn_to_build(hint=sleeper))
    page.keyboard.type("h")
    assert "Asking for a hint" in page.inner_text("#advice")
    page.keyboard.type("g\n")
    page.wait_for_selector("#flip")
    page.set_input_files("#file", FORMATS / "record-v1.json")
    page.select_option("#critic", label="sleeper")
    page.click("#next")
    page.wait_for_selector("#position:has-text('1 / ')")
    page.wait_for_selector("#odds-heading:has-text('Asking sleeper')")
    sleeper.awake.set()
    assert "Odds of sleeper for the card under" in settled(page).inner_text("#odds-heading")
