"""Playing and reviewing on the web table, at desktop and phone size."""

import json

import pytest
from games import ALL_WILDS, play, started, table
from web_page import (
    FAINT_TEXT,
    LAYOUT_FAULTS,
    MARKUP,
    ask,
    cards,
    every_size,
    finished_record,
    in_view,
    look,
    new_tab,
    odds,
    open_record,
    own_turn_to_build,
    phase,
    saved,
    seen,
    settled,
    short_game_with_every_phase,
    slide,
    take_turn,
    true_odds,
    upload,
)
from web_table import lobby

import gfbf_env

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("size", "players"), [("desktop", 5), ("phone", 5), ("sideways", 5), ("sideways", 2)]
)
def test_whole_games_fit_the_screen_in_every_phase(visit, tmp_path, size, players):
    wilds = {"wild_cards": ["sad"]} if players == 2 else ALL_WILDS
    seed, turns, record = short_game_with_every_phase(gfbf_env.Rules(players, **wilds))
    page = visit(lobby("random", seed, num_players=players, **wilds), size)
    for now, answer in turns:
        assert phase(page) == now
        if not (tmp_path / f"{now}.png").exists():
            look(page, tmp_path / f"{now}.png")
            assert in_view(page, "#playing button, #question, #mine .hand, #stack")
            assert size == "phone" or in_view(page, ".seat")
        take_turn(page, answer, by_mouse=size != "desktop")
    look(page, tmp_path / "over.png")
    assert in_view(page, "#ending button")

    assert saved(page) == record
    result = record.result
    assert cards(page, f"#seat-{result.seat}.winner .party").count("Good") == 4
    assert page.inner_text("#status").startswith("You win") == (result.seat == 0)
    assert "You wins" not in " ".join(page.inner_text("main").split())
    page.click("#review")
    assert settled(page).inner_text("#position") == f"0 / {result.moves}"
    assert in_view(page, "#move, .seat, #status, #stack")


def test_a_stack_is_built_in_order_and_a_flip_is_shown(visit, tmp_path):
    page = visit(own_turn_to_build(max_stack=2), pace="1")
    page.click("#hint")
    assert "heuristic might send" in settled(page).inner_text("#advice")
    page.keyboard.type("gzbg")
    assert cards(page, "#stack") == ["Good", "Bad"]
    page.locator("#stack .pick").first.click()
    page.click(".hand .pick[title^=Good]")
    assert cards(page, "#stack") == ["Bad", "Good"]
    look(page, tmp_path / "draft.png")
    page.keyboard.press("Enter")
    settled(page).click("#flip")
    assert page.wait_for_selector(".flipped").get_attribute("alt") == "Bad"
    page.screenshot(path=tmp_path / "flip.png")
    assert cards(settled(page), "#seat-0 .party") == ["Bad"]


def test_a_double_click_makes_one_move(visit):
    page = visit(own_turn_to_build())
    page.keyboard.type("ggb")
    page.dblclick("#send")
    # The second click comes once the next turn is ready, as it does from a slow finger.
    settled(page).hover("#flip")
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settled(page)
    assert cards(page, "#seat-0 .party") == ["Good"]
    assert page.is_visible("#flip")
    assert not page.is_visible("#problem")


def test_a_reload_keeps_the_game_and_the_bare_address_deals_another(visit):
    first = visit(own_turn_to_build())
    first.keyboard.type("bg")
    before = seen(first)
    second = new_tab(first.context, first.server.url)
    take_turn(second, "flip" if second.is_visible("#flip") else "G", by_mouse=True)
    for page, shown in ((first, before), (second, seen(second))):
        page.reload()
        assert seen(settled(page)) == shown
    assert seen(first) != seen(second)
    first.keyboard.press("Enter")
    assert "You send 2 cards to always-pass: Bad, Good." in settled(first).inner_text("#log")


@pytest.mark.parametrize("size", ["phone", "sideways"])
def test_a_new_game_has_the_chosen_bots(visit, tmp_path, size):
    page = visit(lobby(), size)
    page.click("#new")
    page.select_option("#players", "3")
    for row, name in enumerate(["bluffer", "always-flip"]):
        page.locator("#opponents select").nth(row).select_option(label=name)
    look(page, tmp_path / "new.png")
    page.click("#deal")
    assert settled(page).locator("#others bdi").all_inner_texts() == ["bluffer", "always-flip"]


def test_a_record_is_stepped_revealed_and_put_to_a_bot(visit, tmp_path):
    record, page = finished_record([MARKUP, "W" * 300]), visit(lobby(), "phone")
    upload(page, json.dumps(record.to_dict()), "utf-16")
    assert MARKUP in page.locator(".seat bdi").all_inner_texts()
    slide(page, 5)
    page.click("#next")
    snapshot = record.env(6).snapshot()
    other = 1 - snapshot["to_act"]
    assert "Face-down card" in cards(settled(page), f"#seat-{other} .hand")

    page.check("#reveal")
    ask(page, "heuristic")
    page.reload()
    hand = "".join(name[0] for name in cards(settled(page), f"#seat-{other} .hand"))
    assert hand == snapshot["hands"][other]
    assert odds(page) == true_odds("heuristic", record, 6)
    look(page, tmp_path / "review.png")
    assert page.locator("#injected").count() == 0

    upload(page, json.dumps(record.to_dict() | {"moves": [MARKUP]}))
    assert f"move 1 is '{MARKUP}'" in page.inner_text("#problem")
    assert page.locator("#injected").count() == 0
    page.click("#leave")
    assert settled(page).is_visible("#playing")


@every_size
def test_25_cards_fit_in_a_hand_and_in_a_stack(visit, tmp_path, size):
    hand = "G" * 15 + "B" * 7 + "RSX"
    env = started(0, {"hands": ["", "", hand, "", ""], "owner": 2}, num_players=5, **ALL_WILDS)
    play(env, hand[::-1] + "p")
    page = visit(lobby(record=(env.record(), None, None)), size)
    assert len(cards(page, "#seat-2 .hand")) == 25
    look(page, tmp_path / "far-hand.png")
    page.select_option("#viewer", label="player_2")
    look(settled(page), tmp_path / "near-hand.png")
    slide(page, 26)
    assert len(cards(page, "#stack")) == 25
    look(page, tmp_path / "stack.png")


@every_size
def test_the_odds_have_a_heading_and_need_no_scrolling(visit, tmp_path, size):
    position = {"hands": ["GBRSX", "GGGGB", "GGGBB", "GGGBB", "GGGGB"], "owner": 0}
    env = started(0, position, num_players=5, **ALL_WILDS)
    play(env, "G")
    page = visit(lobby(), size)
    open_record(page, env.record())
    assert len(ask(page, "bluffer")) == 5
    assert page.inner_text("#odds-heading") == "Odds of bluffer for the top card"
    assert page.evaluate("scrollY") == 0
    assert in_view(page, "#move, #critic, #odds-heading, #odds li")
    look(page, tmp_path / "odds.png")


def test_odds_while_building_name_the_card_and_the_whole_stacks(visit):
    env, page = table(["GGB", "GGB"]), visit(lobby())
    play(env, "BGp")
    open_record(page, env.record(["Ann", "Bo"]))
    ask(page, "random")
    slide(page, 1)
    assert page.inner_text("#caption") == "Ann adds Bad to the stack."
    assert page.inner_text("#odds-heading") == "Odds of random for the card under Bad"
    assert "top first: B 50%, BGG 25%, BG 25%." in page.inner_text("#odds-note")
    page.select_option("#viewer", label="Bo")
    assert settled(page).inner_text("#caption") == "Ann adds a card to the stack."


@pytest.mark.parametrize("height", [553, 320])
def test_the_moves_stay_in_view_beside_a_hint_and_a_big_hand(visit, tmp_path, height):
    page = visit(own_turn_to_build(deck=(16, 8), hand_size=12), "phone")
    page.set_viewport_size({"width": 375, "height": height})
    page.keyboard.type("gbgh")
    assert in_view(settled(page), "#playing button, #advice")
    look(page, tmp_path / "hint.png")


def test_the_layout_check_finds_faults(visit):
    page = visit(lobby())
    page.evaluate("document.getElementById('mine').style.margin = '-40px -900px 0 0'")
    faults = " ".join(page.evaluate(LAYOUT_FAULTS))
    assert "overlaps" in faults
    assert "off the screen" in faults


def test_the_contrast_check_finds_faint_text(visit):
    page = visit(own_turn_to_build())
    page.evaluate("document.documentElement.style.setProperty('--faint', '#a5c9bf')")
    assert "Party" in page.evaluate(FAINT_TEXT)
