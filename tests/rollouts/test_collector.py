import collections
import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from stateful import Always, Counting, ScriptedByViews

import gfbf_env
from gfbf_env import BatchEnv, BotError, Collector, load_bot, mixture
from gfbf_env.rollouts.buffer import Blocks

SHORT = {"num_players": 3, "max_rounds": 9}
FIELDS = ("observation", "action_mask", "action", "game", "player", "reward", "done", "bot_state")


def joined(rollouts):
    return {name: np.concatenate([getattr(each, name) for each in rollouts]) for name in FIELDS}


@pytest.mark.parametrize("lengths", [[150], [1] * 150, [7, 1, 60, 2, 80]])
def test_every_decision_comes_once_with_the_payoff_of_a_plain_batch(lengths):
    collector = Collector(6, seed=5, **SHORT)
    rollouts = [collector.collect("random", steps) for steps in lengths]
    rows, got = joined(rollouts), collections.defaultdict(list)
    for each in (rows, vars(rollouts[-1].waiting)):
        for key, obs, action in zip(
            zip(each["game"], each["player"], strict=True),
            each["observation"],
            each["action"],
            strict=True,
        ):
            got[key].append((obs.tobytes(), action))

    batch, games, started = BatchEnv(6, seed=5, observation="table", **SHORT), np.arange(6), 6
    step, made, payoffs = batch.reset(), collections.defaultdict(list), {}
    for _ in range(150):
        actions = batch.sample_actions(step.action_mask)
        for place, game in enumerate(games):
            made[game, step.player[place]].append(
                (step.observation[place].tobytes(), actions[place])
            )
        step = batch.step(actions)
        for place in np.flatnonzero(step.terminated | step.truncated):
            payoffs[games[place]], games[place], started = step.rewards[place], started, started + 1

    assert got == made and any(each.any() for each in payoffs.values())
    for game, player in made:
        own = (rows["game"] == game) & (rows["player"] == player)
        assert rows["reward"][own].sum() == (payoffs[game][player] if game in payoffs else 0)
        assert rows["done"][own].sum() == (game in payoffs) and not rows["done"][own][:-1].any()


@pytest.mark.parametrize("opponents", [None, "heuristic", [Counting(), "random"]])
def test_a_state_follows_each_seat_across_calls(opponents):
    collector, bot = Collector(8, opponents=opponents, **SHORT), load_bot(Counting())
    rollouts = [collector.collect(bot, 25) for _ in range(8)]
    rows, turns = joined(rollouts), collections.Counter()
    for game, player, state in zip(rows["game"], rows["player"], rows["bot_state"], strict=True):
        assert state[0] == turns[game, player]
        turns[game, player] += 1
    assert rows["done"].sum() > 8 and set(rows["player"]) == {0, 1, 2}
    assert (len({game for game, _ in turns}) == len(turns)) == (opponents is not None)
    last = rollouts[-1]
    chances = bot.step(last.observation, last.action_mask, last.bot_state)[0]
    np.testing.assert_allclose(chances[np.arange(len(last)), last.action], last.probability, 1e-6)


def test_a_mixture_keeps_its_member_for_a_game():
    rollout = Collector(200, **SHORT).collect(mixture({Always(True): 1, Always(False): 3}), 60)
    free = rollout.action_mask.sum(axis=1) > 1
    is_last = (rollout.action != rollout.action_mask.argmax(axis=1))[free]
    _, seat = np.unique((rollout.game * 3 + rollout.player)[free], return_inverse=True)
    shares = np.bincount(seat, is_last) / np.bincount(seat)
    assert set(shares) == {0, 1} and shares.mean() == pytest.approx(0.25, abs=0.06)


def test_returns_against_opponents_agree_with_a_match():
    opponents, rules = {"always-flip": 1, "random": 3}, {"num_players": 2}
    rollout = Collector(1000, opponents=opponents, **rules).collect("honest", 600)
    first = rollout.done & (rollout.game < 4000)
    match = gfbf_env.evaluate("honest", mixture(opponents), games=4000, **rules)
    assert rollout.reward[first].mean() == pytest.approx(match.mean_return, abs=0.06)


def test_advantages_match_their_definition():
    collector, rng = Collector(4, **SHORT), np.random.default_rng(0)
    collector.collect("random", 11)
    rollout = collector.collect("random", 90)
    values, later = rng.normal(size=len(rollout)), rng.normal(size=len(rollout.waiting))
    found = rollout.advantages(values, later, discount=0.9, gae_lambda=0.5)
    waiting = zip(rollout.waiting.game, rollout.waiting.player, strict=True)
    bootstraps = dict(zip(waiting, later, strict=True))
    for row, key in enumerate(zip(rollout.game, rollout.player, strict=True)):
        own = row + np.flatnonzero(
            (rollout.game[row:] == key[0]) & (rollout.player[row:] == key[1])
        )
        following = np.append(values[own[1:]], bootstraps.get(key, 0))
        errors = rollout.reward[own] + 0.9 * following - values[own]
        assert found[row] == pytest.approx(errors @ 0.45 ** np.arange(len(own)), abs=1e-5)
    with pytest.raises(ValueError, match="waiting_values must have shape"):
        rollout.advantages(values, values)


def test_privileged_states_extend_the_players_view():
    rollout = Collector(4, privileged=True, observation="history").collect("random", 20)
    size = rollout.observation.shape[1]
    assert (rollout.state[:, :size] == rollout.observation).all() and rollout.state[:, size:].any()
    assert Collector(4).collect("random", 20).state.size == 0


def test_any_view_of_a_rollout_outlasts_later_ones():
    collector = Collector(32)
    views = [collector.collect("random", 20).observation[5:].T[::2] for _ in range(2)]
    views.append(memoryview(collector.collect("random", 20).action))
    before = [np.array(view) for view in views]
    for _ in range(5):
        collector.collect("random", 20)
    np.testing.assert_equal([np.array(view) for view in views], before)


def test_memory_is_used_again_once_nothing_holds_it():
    blocks = Blocks()
    first = blocks.lend(1000)[:10]
    first[:] = 7
    second = blocks.lend(1000)
    assert not np.shares_memory(first, second)
    address = first.ctypes.data
    del first
    assert blocks.lend(1010).ctypes.data == address
    assert len(blocks.lend(5000)) == 5000


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_goes_on_by_itself(clone):
    collector = Collector(8, **SHORT)
    collector.collect("random", 9)
    twin = clone(collector)
    ours, theirs = ([each.collect("random", 30) for _ in range(3)] for each in (collector, twin))
    np.testing.assert_equal(joined(ours), joined(theirs))


@pytest.mark.parametrize(
    ("raised", "seen"), [(OSError, BotError), (KeyboardInterrupt, KeyboardInterrupt)]
)
@pytest.mark.parametrize("failing", ["learner", "last opponent"])
def test_a_failing_bot_changes_no_decision_and_no_state(failing, raised, seen):
    class Failing(Counting):
        calls = 0

        def step(self, *arguments):
            self.calls += 1
            if self.calls == 10:
                raise raised
            return super().step(*arguments)

    def table(learner, last):
        return Collector(64, opponents=[Counting(), last]), learner

    collector, bot = table(*[Failing(), Counting()][:: 1 if failing == "learner" else -1])
    with pytest.raises(seen):
        collector.collect(bot, 30)
    unbroken, bot = table(Counting(), Counting())
    np.testing.assert_equal(
        *(joined([c.collect(bot, n)]) for c, n in ((collector, 21), (unbroken, 30)))
    )


def test_a_move_that_was_cut_short_is_never_built_on(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    collector = Collector(4)
    collector.collect("random", 1)
    monkeypatch.setattr(BatchEnv, "_advance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        collector.collect("random", 5)
    monkeypatch.undo()
    with pytest.raises(ValueError, match="Make a new Collector"):
        collector.collect("random", 5)


def test_rounds_counts_those_until_the_next_decision():
    rollout = Collector(8, observation="history", **SHORT).collect("random", 80)
    observations = np.concatenate([rollout.observation, rollout.waiting.observation])
    bits = gfbf_env.decode_observation(observations)["round"]
    numbers, rows = bits @ 2 ** np.arange(bits.shape[1]), np.flatnonzero(~rollout.done)
    np.testing.assert_equal(rollout.rounds[rows], numbers[rollout.next_row[rows]] - numbers[rows])
    assert {0, 1, 2} <= set(rollout.rounds[rows])


@pytest.mark.parametrize(
    ("bot", "steps", "cause"),
    [
        ("heuristic", 1, "needs observation='counts'"),
        (Counting(), 1, "state of another size"),
        (ScriptedByViews(), 1, "one game at a time"),
        ("random", 0, "steps"),
        ("random", 1 << 40, "steps"),
    ],
)
def test_what_cannot_go_on_is_named(bot, steps, cause):
    collector = Collector(2)
    collector.collect("random", 1)
    with pytest.raises(ValueError, match=cause):
        collector.collect(bot, steps)


def test_it_imports_no_torch():
    code = "import sys, gfbf_env; gfbf_env.Collector(2).collect('random')"
    code += "; gfbf_env.play_games('random', 2).columns(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
