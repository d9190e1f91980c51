"""TextEnv, alone and under TextArena's own wrappers."""

import pytest
from games import ALL_WILDS
from text_players import Recording, any_answer, legal_answers

import gfbf_env
from gfbf_env.bots.protocol import View


def agent(observation):
    return any_answer([{"content": observation}])


def run(env, players, answer=agent):
    env.reset(num_players=players, seed=3)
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


@pytest.mark.text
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
def test_textarenas_wrappers_drive_it(name, capsys):
    from textarena import wrappers

    def bare_answer(observation):
        return legal_answers(observation.strip())[0].strip("[]")

    env = wrappers.ActionFormattingWrapper(getattr(wrappers, name)(gfbf_env.TextEnv(max_rounds=2)))
    prompts, rewards, info = run(wrappers.SimpleRenderWrapper(env), 2, bare_answer)
    assert {prompt.count("You are playing Good Face") for prompt in prompts} == {1}
    assert (rewards, info[0]["bad_answers"], info[1]["bad_answers"]) == ({0: 0, 1: 0}, 0, 0)
    assert "Party" in capsys.readouterr().out
