"""Reading a model's reply."""

import copy

import pytest
from games import every_rule_set, is_over, legal, random_moves, started

from gfbf_env.bots.text.answers import BadAnswerError, Choice
from gfbf_env.bots.text.policy import turn_in

OFFERED, BUILDING = Choice(("flip", "pass")), Choice(("send",), "GGB", 2)


@pytest.mark.parametrize(
    ("choice", "reply", "actions"),
    [
        (OFFERED, "[flip]", [0]),
        (OFFERED, "I could [flip], but it may be Bad.\r\n\r\nAnswer: **[PASS]**.", [1]),
        (OFFERED, "```\n[ **Flip** ]\n```", [0]),
        (OFFERED, r"\[pass\]", [1]),
        (OFFERED, r"\[ \boxed{\text{pass}} \]", [1]),
        (OFFERED, "[[_flip_]], as in [1] and [this guide](a.html)", [0]),
        (OFFERED, "[" * 200_000 + "[pass]", [1]),
        (OFFERED, "<think>[flip]?</think>[pass]", [1]),
        (OFFERED, "[pass] <think>or else [flip]</think>", [1]),
        (OFFERED, "<|channel|>analysis<|message|>[flip]<|channel|>final<|message|>[pass]", [1]),
        (BUILDING, "[send good bad]", [2, 3, 1]),
        (BUILDING, "`[Send: Bad, Good]`", [3, 2, 1]),
        (Choice(("keep",), "GB", 1), "[keep bad]", [3]),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_answer_is_read_as_models_write_it(choice, reply, actions):
    assert choice.read(reply).actions() == actions


@pytest.mark.parametrize(
    ("choice", "reply", "reason"),
    [
        (OFFERED, "", "no answer in square brackets"),
        (OFFERED, "flip", "no answer in square brackets"),
        (OFFERED, "[flip or pass]", "flip alone"),
        (OFFERED, "[flip], no: [send good]", "cannot send"),
        (BUILDING, "[pass]", "cannot pass"),
        (BUILDING, "[send]", "name each card"),
        (BUILDING, "[send 2 good]", "name each card"),
        (BUILDING, "[send bad bad]", "You hold 1 Bad card."),
        (BUILDING, "[send sad]", "You hold 0 Sad cards."),
        (BUILDING, "[send good good bad]", "at most 2 cards"),
        (BUILDING._replace(begun="B"), "[send good]", "must start with"),
    ],
)
def test_a_bad_answer_gets_its_reason(choice, reply, reason):
    with pytest.raises(BadAnswerError, match=reason):
        choice.read(reply)


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<think>", "</think>"),
        ("<Thinking>", "</Thinking>"),
        ("<reasoning effort=2>", "</reasoning>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|channel>thought", "<channel|>"),
    ],
)
def test_a_move_in_the_reasoning_is_no_answer(opens, closes):
    for reply in (f"{opens}[flip]{closes}", f"[flip]{closes}", f"{opens}[flip]", f"[flip]{opens}"):
        with pytest.raises(BadAnswerError):
            OFFERED.read(reply)
    assert OFFERED.read(f"{opens}[flip]{closes}[pass]").verb == "pass"


def whole_moves(env):
    """The engine's own list: each action, or each way of finishing a stack."""
    building = env.snapshot()["phase"] == "building"
    for action in legal(env):
        if building and action != 1:
            after = copy.deepcopy(env)
            after.step(action)
            yield from ([action, *rest] for rest in whole_moves(after))
        else:
            yield [action]


@every_rule_set
def test_the_answers_are_exactly_the_engines_legal_moves(options):
    env, checked = started(**options), 0
    for _ in random_moves(env, most=40):
        if not is_over(env) and len((choice := turn_in(env, env.agent_selection).choice).hand) < 6:
            said = [choice.read(str(answer)).actions() for answer in choice.answers()]
            assert sorted(each[len(choice.begun) :] for each in said) == sorted(whole_moves(env))
            checked += 1
    assert checked
