"""The prompt has the player's view, and only that."""

import hashlib

from games import ALL_WILDS, every_rule_set, is_over, random_moves, started, table
from pages import page
from text_players import legal_answers

from gfbf_env import Action
from gfbf_env.belief.recall import InfoStateCache
from gfbf_env.bots.text.policy import turn_in
from gfbf_env.bots.text.prompt import PROMPT_VERSION, STORY_ROUNDS


def prompt(env):
    return turn_in(env, env.agent_selection).prompt()


@every_rule_set
def test_games_that_a_player_cannot_tell_apart_give_the_same_prompt(options):
    env = started(**options)
    for move, _ in enumerate(random_moves(env, most=60)):
        if move % 3 == 0 and not is_over(env):
            twin = env.resample(env.agent_selection, move)
            twin._info_states = InfoStateCache()  # so that it reads its own history
            assert prompt(twin) == prompt(env)
            answers = legal_answers(prompt(env))
            assert answers
            for answer in answers:
                assert str(turn_in(env, env.agent_selection).choice.read(answer)) == answer


def test_the_manual_shows_a_true_prompt():
    env = started(0, {"hands": ["GGGBBB", "GGGGGB"], "owner": 0}, num_players=2)
    for action in (Action.GOOD, Action.BAD, Action.PASS, Action.FLIP):
        env.step(action)
    assert prompt(env).split("\n\n", 1)[1] in page("language-models.md")


def test_a_long_story_keeps_its_last_rounds():
    env = table(["GGGBBB", "GGGGGB"])
    while env.snapshot()["round"] < STORY_ROUNDS + 5:
        end = env.snapshot()
        stack = Action.BAD if "B" in end["hands"][end["owner"]] else Action.GOOD
        for action in (stack, Action.PASS, Action.FLIP):
            env.step(action)
    assert f"last {STORY_ROUNDS} rounds:\nRound 7: " in prompt(env)


def test_a_change_to_the_words_needs_a_new_version():
    digest = hashlib.sha256()
    for options in ({"num_players": 2, "open_deck": True}, {"preset": "reviews"}, ALL_WILDS):
        for seed in range(3):
            env = started(seed, **options)
            for _ in random_moves(env, seed, most=150):
                if not is_over(env):
                    turn = turn_in(env, env.agent_selection)
                    digest.update((turn.prompt() + turn.correction("")).encode())
    assert (PROMPT_VERSION, digest.hexdigest()[:12]) == ("prompt-v1", "36cd9a64b47c")
