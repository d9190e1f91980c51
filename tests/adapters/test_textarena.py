"""TextEnv, alone and under TextArena's own wrappers."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from games import ALL_WILDS, every_player_count
from text_players import Recording, any_answer, legal_answers

import gfbf_env
from gfbf_env.bots.protocol import View


def agent(observation):
    return any_answer([{"content": observation}])


def run(env, players, answer=agent, seed=3):
    env.reset(num_players=players, seed=seed)
    return finish(env, answer)


def finish(env, answer=agent):
    prompts, done = [], False
    while not done:
        prompts.append(env.get_observation()[1])
        done, _ = env.step(action=answer(prompts[-1]))
    return prompts, *env.close()


@pytest.mark.parametrize("options", [{}, ALL_WILDS, {"hand_size": 1, "max_rounds": 9}])
def test_it_asks_what_a_text_bot_is_asked_and_pays_what_the_game_pays(options):
    prompts, rewards, info = run(gfbf_env.TextEnv(**options), 3)
    env, model = gfbf_env.env(3, **options), Recording()
    env.reset(seed=3)
    players = {name: gfbf_env.text_bot(model).new_player(0) for name in env.agents}
    while not any(env.last()[2:4]):
        env.step(players[env.agent_selection].act(View(env)))
    assert prompts == [messages[0]["content"] for messages in model.calls]
    assert rewards == dict(enumerate(env.rewards.values()))
    assert sum(each["turn_count"] for each in info.values()) == len(prompts)


def test_a_bad_answer_is_asked_again_and_nobody_else_reads_it():
    env = gfbf_env.TextEnv(retries=1, fallback="random")
    env.reset(2, seed=0)
    seat, first = env.get_observation()
    assert env.step("my secret plan") == (
        False,
        {"bad_answer": "There is no answer in square brackets."},
    )
    again, second = env.get_observation()
    assert (again, legal_answers(second)) == (seat, legal_answers(first))
    assert "no answer in square brackets" in second
    env.step("my secret plan")
    other, third = env.get_observation()
    assert other != seat
    assert "secret plan" not in third
    rewards, info = env.close()
    assert (rewards, info[seat]["bad_answers"], info[seat]["fallbacks"]) == (None, 2, 1)


def test_a_player_with_no_finished_answer_forfeits():
    _, rewards, info = run(gfbf_env.TextEnv(), 3, lambda prompt: f"<think>{agent(prompt)}")
    (loser,) = (seat for seat in info if info[seat]["forfeits"])
    assert rewards == {seat: -1 if seat == loser else 0.5 for seat in range(3)}
    assert (info[loser]["bad_answers"], info[loser]["invalid_move"]) == (3, True)


def test_misuse_is_named():
    env = gfbf_env.TextEnv(num_players=2)
    with pytest.raises(RuntimeError, match=r"reset\(\) before step"):
        env.step("[flip]")
    with pytest.raises(ValueError, match="for 2 players, not 3"):
        env.reset(3)
    env.reset()
    with pytest.raises(ValueError, match="as text, not 0"):
        env.step(0)
    run(env, 2)
    with pytest.raises(RuntimeError, match="the game is over"):
        env.get_observation()


class First:
    """It flips if it can, else sends, else takes its first kind of card."""

    observation = "history"

    def probabilities(self, observations, action_masks):
        return np.eye(7)[action_masks.argmax(axis=1)]


class Remembering:
    """Each player keeps the information states of its turns, and moves at random."""

    def __init__(self, rng=None):
        self.rng, self.players, self.seen = rng, [], []

    def new_player(self, rng):
        self.players.append(Remembering(rng))
        return self.players[-1]

    def act(self, view):
        self.seen.append(view.information_state)
        return self.rng.choice(np.flatnonzero(view.action_mask))


@pytest.mark.parametrize(
    "options", [{"num_players": 2}, {"num_players": 5} | ALL_WILDS, {"hand_size": 1}]
)
def test_one_seat_is_asked_what_a_text_bot_is_asked_among_those_bots(options):
    text, last_movers = gfbf_env.TextEnv(opponents=First(), max_rounds=12, **options), set()
    for seed in range(8):
        text.reset(seed=seed)
        seat = text.get_observation()[0]
        prompts, rewards, info = finish(text)
        env, model = gfbf_env.env(observation="history", max_rounds=12, **options), Recording()
        env.reset(seed=seed)
        players = {name: gfbf_env.load_bot(First()).new_player(0) for name in env.agents}
        players[f"player_{seat}"] = gfbf_env.text_bot(model).new_player(0)
        while not any(env.last()[2:4]):
            env.step(players[env.agent_selection].act(View(env)))
        assert prompts == [messages[0]["content"] for messages in model.calls]
        assert rewards == dict(enumerate(env.rewards.values()))
        assert [each.get("bot") for each in info.values()].count("First") == len(info) - 1
        assert info[seat]["turn_count"] == len(prompts)
        assert f"player_{seat} (you)" in text.get_board_str()
        last_movers.add(env.record().moves[-1].seat == seat)
    assert False in last_movers  # some games ended on a move of an opponent


@every_player_count
def test_the_seed_decides_the_seat_and_the_bots_choices(players):
    def new():
        return gfbf_env.TextEnv(["random", "bluffer"], max_rounds=4)

    used, seats = new(), set()
    run(used, 3)
    assert run(used, players, seed=np.int64(1)) == run(new(), players, seed=1)
    for seed in range(30):
        used.reset(players, seed)
        asked, done = set(), False
        while not done:
            seat, observation = used.get_observation()
            asked.add(seat)
            done, _ = used.step(agent(observation))
        assert len(asked) == 1
        seats |= asked
    assert seats == set(range(players))


def test_each_seat_draws_its_bot_by_weight():
    env, names = gfbf_env.TextEnv({"random": 1, "honest": 0, "bluffer": 3}), Counter()
    for seed in range(100):
        env.reset(5, seed)
        names.update(each.get("bot") for each in env.close()[1].values())
    assert names.keys() == {None, "random", "bluffer"}
    assert 2.2 < names["bluffer"] / names["random"] < 4


def test_a_game_that_ends_before_the_first_question_is_dealt_again_to_new_players():
    bot, redeals = Remembering(), []
    env = gfbf_env.TextEnv(bot, max_rounds=1)
    for seed in range(20):
        bot.players.clear()
        env.reset(5, seed)
        seat, observation = env.get_observation()
        assert f"You are Player {seat}." in observation
        redeals.append(env.close()[1][seat]["redeals"])
        assert len(bot.players) == 4 * (1 + redeals[-1])
        assert all(len({each[:8] for each in player.seen}) <= 1 for player in bot.players)
    assert min(redeals) == 0 < max(redeals)


def test_deals_that_look_alike_get_the_same_text():
    env, by_sight = gfbf_env.TextEnv("honest", deck=(4, 4), hand_size=3), {}
    for seed in range(100):
        env.reset(2, seed)
        seat, observation = env.get_observation()
        shown = observation, observation.messages, env.get_board_str()
        sight = env._env.information_state(f"player_{seat}")
        first, hidden = by_sight.setdefault(sight, (shown, set()))
        assert shown == first
        hidden.add(str(env._env.snapshot()))
    assert any(len(hidden) > 1 for _, hidden in by_sight.values())


def test_the_messages_tell_each_move_in_between_once():
    env, told, done = gfbf_env.TextEnv("heuristic"), [], False
    env.reset(4, seed=1)
    while not done:
        observation = env.get_observation()[1]
        news = (text for text, kind in observation.messages if kind == "GAME_ACTION_DESCRIPTION")
        told += [line.partition(": ")[2] for line in news]
        story = observation.split("\n\n")[1].splitlines()[1:]
        assert " ".join(told) == " ".join(line.partition(": ")[2] for line in story)
        done, _ = env.step(agent(observation))
    assert len(told) > 5


def test_junk_forfeits_and_so_does_an_opponents():
    _, rewards, info = run(gfbf_env.TextEnv("heuristic"), 3, lambda prompt: "No idea.")
    (seat,) = (seat for seat in info if "bot" not in info[seat])
    assert (rewards[seat], info[seat]["bad_answers"], info[seat]["forfeits"]) == (-1, 3, 1)
    junk = gfbf_env.text_bot(lambda messages: "No idea.", name="junk")
    _, rewards, info = run(gfbf_env.TextEnv(junk), 2)
    assert [rewards[seat] for seat in info if "bot" not in info[seat]] == [1]


def test_the_model_never_moves_for_a_bot_that_failed():
    env = gfbf_env.TextEnv(bot := First())
    env.reset(2, seed=0)
    bot.probabilities = None
    with pytest.raises(gfbf_env.BotError, match="'First' raised"):
        finish(env)
    for call in (env.get_observation, lambda: env.step("[flip]")):
        with pytest.raises(RuntimeError, match="an opponent has failed"):
            call()
    assert env.close()[0] is None
    del bot.probabilities
    assert run(env, 2)[1] is not None


def test_a_copy_with_opponents_has_the_same_future():
    env = gfbf_env.TextEnv([Remembering(), "heuristic"], max_rounds=6)
    env.reset(4, seed=0)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    assert finish(twins[0]) == finish(twins[1]) == finish(env)


def test_opponents_play_the_rules_that_reset_completes():
    env = gfbf_env.TextEnv("solver", open_deck=True)
    assert run(env, 2)[1] is not None
    with pytest.raises(gfbf_env.BotError, match="solver"):
        env.reset(3)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"opponent": "random"}, "Did you mean 'opponents'"),
        ({"opponents": "heuristik"}, "Did you mean 'heuristic'"),
        ({"opponents": []}, "opponents is empty"),
        ({"opponents": {"random": -1}}, "weights of opponents"),
    ],
)
def test_bad_opponents_are_named_at_once(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        gfbf_env.TextEnv(**keywords)


@pytest.mark.text
@pytest.mark.parametrize("opponents", [None, "always-pass"])
@pytest.mark.parametrize(
    "name",
    [
        "LLMObservationWrapper",
        "GameBoardObservationWrapper",
        "GameMessagesObservationWrapper",
        "SingleTurnObservationWrapper",
        "GameMessagesAndCurrentBoardObservationWrapper",
    ],
)
def test_textarenas_wrappers_drive_it(name, opponents, capsys):
    from textarena import wrappers

    def bare_answer(observation):
        return legal_answers(observation.strip())[0].strip("[]")

    env = getattr(wrappers, name)(gfbf_env.TextEnv(opponents, max_rounds=2))
    env = wrappers.ActionFormattingWrapper(env)
    prompts, rewards, info = run(wrappers.SimpleRenderWrapper(env), 2, bare_answer)
    assert {prompt.count("You are playing Good Face") for prompt in prompts} == {1}
    assert (rewards, info[0]["bad_answers"], info[1]["bad_answers"]) == ({0: 0, 1: 0}, 0, 0)
    assert "Party" in capsys.readouterr().out
