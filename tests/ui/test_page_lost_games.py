"""No click, bot or restart costs the person a game without a word."""

import pytest
from web_page import (
    MARKUP,
    cards,
    every_size,
    in_view,
    look,
    new_tab,
    own_turn_to_build,
    saved,
    seen,
    settled,
    take_turn,
    told,
)
from web_table import lobby

from gfbf_env.ui.web import lobby as lobbies

pytestmark = pytest.mark.browser


def one_flip_from_the_end(visit, size="desktop"):
    page = visit(own_turn_to_build(max_rounds=1), size)
    take_turn(page, "G", by_mouse=False)
    return page


@every_size
def test_one_click_too_many_leaves_the_result_on_the_table(visit, size):
    page = one_flip_from_the_end(visit, size)
    box = page.locator("#flip").bounding_box()
    page.click("#flip")
    ending = seen(settled(page))
    assert page.is_visible("#again")
    for across, down in ((0.05, 0.05), (0.5, 0.5), (0.95, 0.95)):
        page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"])
    for key in ("Enter", "Space", "f"):
        page.keyboard.press(key)
    assert seen(settled(page)) == ending


def test_a_new_deal_discards_no_game(visit, tmp_path):
    page = one_flip_from_the_end(visit)
    page.click("#new")
    page.click("#deal")
    settled(page).click("#earlier :text-is('Resume')")
    take_turn(settled(page), "flip", by_mouse=True)
    record = saved(page)
    page.click("#again")
    look(settled(page), tmp_path / "earlier.png")
    page.server.restart(lobby())
    page.close()
    page = new_tab(page.context, page.server.url)
    assert page.locator("#earlier button").all_inner_texts() == ["Review", "Save"]
    assert saved(page, "#earlier :text-is('Save')") == record
    page.click("#earlier :text-is('Review')")
    assert settled(page).inner_text("#position") == f"0 / {len(record.moves)}"


class Faulty:
    def __init__(self, act):
        self.act = act

    def new_player(self, rng):
        return self


def crash(view):
    raise RuntimeError(MARKUP)


@pytest.mark.parametrize(("act", "cause"), [(crash, MARKUP), (lambda view: 6, "illegal action")])
def test_a_bots_fault_is_named_and_the_game_can_be_saved(visit, tmp_path, act, cause):
    bot = Faulty(act)
    page = visit(own_turn_to_build(bot), "phone")
    page.keyboard.type("g\n")
    assert cause in settled(page).inner_text("#problem")
    assert in_view(page, "#problem, #save, #review, #again, #mine")
    look(page, tmp_path / "fault.png")
    bot.act = lambda view: 0  # the record shows every card, so the game must stay stopped
    page.reload()
    assert cause in settled(page).inner_text("#problem")
    assert list(map(str, saved(page).moves)) == ["0 good", "0 pass"]
    page.click("#review")
    assert settled(page).inner_text("#position") == "0 / 2"


@pytest.mark.parametrize("key", ["f", None])
def test_a_restart_is_told_and_there_is_a_way_on(visit, tmp_path, key):
    page = one_flip_from_the_end(visit, "phone")
    page.server.stop()
    if key:
        page.keyboard.press(key)
    told(page, "not answering").server.restart(lobby("bluffer", num_players=2))
    if key:
        page.keyboard.press(key)
    assert in_view(told(page, "restarted"), "#problem, #again")
    assert not page.is_visible("#flip")
    look(page, tmp_path / "restarted.png")
    page.click("#again")
    assert settled(page).inner_text("#others bdi") == "bluffer"
    assert not page.is_visible("#problem")


def test_a_finished_game_outlives_its_server(visit):
    page = one_flip_from_the_end(visit)
    take_turn(page, "flip", by_mouse=True)
    address = page.url
    page.server.stop()
    assert saved(page).result.ending == "cut_off"
    page.server.restart(lobby())
    page.click("#review")
    assert settled(page).inner_text("#position") == "0 / 4"
    assert new_tab(page.context, address).inner_text("#position") == "4 / 4"


def test_a_game_that_made_room_for_others_is_told_too(visit, monkeypatch):
    monkeypatch.setattr(lobbies, "MAX_GAMES", 1)
    table = own_turn_to_build()
    page = visit(table)
    table.new_game({"opponents": ["random"]})
    page.click("#hint")
    told(page, "ran out of room").click("#again")
    assert len(cards(settled(page), "#mine .hand")) == 6
    assert page.inner_text("#question")
