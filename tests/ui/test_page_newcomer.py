"""What the page tells someone who has never played."""

import threading

import pytest
from games import ALL_WILDS, play, table
from web_page import every_size, in_view, look, open_record, own_turn_to_build, settled, slide
from web_table import lobby

pytestmark = pytest.mark.browser


def test_a_slow_start_is_explained_and_the_rules_can_be_read(visit, tmp_path):
    compiled, slow = threading.Event(), lobby()
    deal = slow.new_game
    slow.new_game = lambda request: compiled.wait(60) and deal(request)
    page = visit(slow, "phone", wait=False)
    try:
        page.wait_for_selector("#lesson li")
        page.wait_for_selector("#waiting")
        assert "compiles" in page.inner_text("#starting")
        assert in_view(page, "#starting")
        look(page, tmp_path / "starting.png")
    finally:
        compiled.set()
    assert not settled(page).is_visible("#starting")


@every_size
def test_only_someone_with_a_keyboard_is_told_to_type(visit, size):
    page = visit(own_turn_to_build(), size)
    has_keys = size == "desktop"
    assert ("type G, B" in page.inner_text("#stack-note")) == has_keys
    assert ("Enter" in page.inner_text("#send")) == has_keys
    page.set_viewport_size({"width": 1180, "height": 820})  # a tablet
    assert ("type G, B" in page.inner_text("#stack-note")) == has_keys


def test_the_rules_say_what_the_engine_does(visit):
    page = visit(lobby(**ALL_WILDS))
    rules = page.inner_text("#lesson")
    after = play(table(["GGB", "GG"], ["", "B"]), "GGpf")
    assert (after["parties"][1], after["hands"][1], after["to_act"]) == ("", "GGGB", 1)
    assert "both cards go to your hand. Either way, you may flip again" in rules
    after = play(table(["GGB", "GGB"]), "GGppf")
    assert (after["to_act"], after["must_flip"]) == (0, False)
    assert "Only that one flip is forced" in rules
    for card, name in (("R", "Greedy"), ("S", "Sad"), ("X", "Blank")):
        env = table(
            [f"GG{card}", "G"], ["G", "G"], **{"blank_effect": "nothing"} if card == "X" else {}
        )
        assert play(env, f"{card}Gpf")["to_act"] == 0
        assert f"{name} ends your turn" in rules
    assert "After a Bad or a wild card the stack moves on at once" in rules
    assert "the player on the owner's left owns next" in rules
    assert "no winner after round 200" in rules

    reviews = {"preset": "reviews", "max_rounds": 9, "direction": "right"}
    open_record(page, table(["GGB", "GGB"], **reviews).record())
    rules = page.inner_text("#lesson")
    for words in ("also sends one Bad", "stays in your Party", "unless someone has", "round 9"):
        assert words in rules
    assert "owner's right owns next" in rules
    assert "round 200" not in rules


def test_the_marks_on_a_hand_are_explained_without_hovering(visit):
    env, page = table(["GGB", "G"], ["", "GG"]), visit(lobby(), "phone")
    play(env, "Bpf")
    open_record(page, env.record())
    page.select_option("#viewer", label="player_0")
    assert not settled(page).is_visible("#key")
    slide(page, 3)
    assert page.locator(".known").all_inner_texts() == ["2+", "1+"]
    assert in_view(page, "#key")
    assert "known to hold at least 2" in page.inner_text("#key")


@pytest.mark.parametrize(
    ("options", "allowed", "reason"),
    [
        (
            {"wild_cards": ("greedy", "sad")},
            "345",
            "only one wild card, not greedy and sad.",
        ),
        ({"num_players": 3, "deck": (10, 5)}, "23", "Not for 4 players: too few cards"),
    ],
)
def test_a_player_count_that_the_rules_forbid_is_explained(
    visit, tmp_path, options, allowed, reason
):
    page = visit(lobby(**options), "phone")
    page.click("#new")
    assert reason in settled(page).inner_text("#setup")
    assert page.locator("#players option:enabled").all_inner_texts() == list(allowed)
    look(page, tmp_path / "new.png")
