"""A key does what the page says, whichever control was used last."""

import pytest
from web_page import ask, cards, finished_record, open_record, own_turn_to_build, settled
from web_table import lobby

pytestmark = pytest.mark.browser


def tab_to(page, control):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.locator(f"{control}:focus").count():
            return
    raise AssertionError(f"Tab never reaches {control}")


def test_left_and_right_step_and_change_no_list(visit):
    page = visit(lobby())
    open_record(page, finished_record())
    ask(page, "heuristic")
    controls = ("#critic", "#viewer", "#pace", "#reveal", "#next", "#move")
    for move, control in enumerate(controls, 1):
        page.focus(control)
        for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        assert settled(page).inner_text("#position").startswith(f"{move} / ")
    assert [page.input_value(each) for each in controls[:3]] == ["heuristic", "", "0"]
    page.focus("#critic")
    page.keyboard.press("ArrowUp")
    assert "random" in settled(page).inner_text("#odds-heading")


def open_and_close_pace(page):
    page.click("#pace")
    page.keyboard.press("Escape")


def hint_by_tab(page):
    tab_to(page, "#hint")
    page.keyboard.press("Enter")


def cancel_new_game(page):
    page.click("#new")
    page.click("#setup :text-is('Cancel')")
    page.wait_for_selector("#new:not(:focus)")


@pytest.mark.parametrize(
    "use",
    [
        pytest.param(lambda page: page.click("#hint"), id="hint"),
        pytest.param(lambda page: page.click("#rules summary"), id="rules"),
        pytest.param(lambda page: tab_to(page, ".hand .pick"), id="card in the hand"),
        pytest.param(lambda page: tab_to(page, "#stack .pick"), id="card in the stack"),
        hint_by_tab,
        open_and_close_pace,
        cancel_new_game,
    ],
)
def test_enter_sends_the_stack_after_another_control_was_used(visit, use):
    page = visit(own_turn_to_build())
    page.keyboard.type("g")
    use(page)
    settled(page).keyboard.press("Enter")
    assert "You send 1 card" in settled(page).inner_text("#log")
    page.focus("#pace")
    page.keyboard.press("f")
    assert cards(settled(page), "#seat-0 .party") == ["Good"]
    assert page.input_value("#pace") == "0"


def test_someone_who_moves_by_tab_keeps_their_place(visit):
    page = visit(own_turn_to_build())
    tab_to(page, ".hand .pick[title^=Good]")
    page.keyboard.press("Enter")
    assert cards(page, "#stack") == []
    page.keyboard.press("Space")
    assert cards(page, "#stack") == ["Good"]
    assert page.locator(".hand .pick:focus").count() == 1
    tab_to(page, "#pace")
    for _ in range(2):
        page.keyboard.press("ArrowUp")
    assert page.inner_text("#pace option:checked") == "Normal"
