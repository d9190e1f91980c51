"""The stages of a run, and the schedules within each."""

from typing import NamedTuple

from gfbf_env.learn.common import schedules
from gfbf_env.learn.tree.config import TreeConfig

Span = tuple[float, float]  # at the start and at the end


class StepSizes(NamedTuple):
    learning_rate: float
    entropy: float
    magnet_weight: float = 0.0


class Schedule(NamedTuple):
    learning_rate: Span
    entropy: Span
    magnet_weight: float = 0.0

    def at(self, progress: float) -> StepSizes:
        return StepSizes(
            schedules.linear(*self.learning_rate, progress),
            schedules.geometric(*self.entropy, progress),
            self.magnet_weight,
        )


class Stage(NamedTuple):
    length: int  # relative to the other stages
    policy: Schedule | None  # None freezes it, at its average
    exploiter: Schedule | None
    critic_rate: Span
    exploiter_share: float
    heuristic_share: float
    game_rounds: int
    fresh_exploiter: bool = False  # whether it starts again, from the policy's average
    averaging: float = 1.0  # times the config's average_rate


ATTACK = Schedule((2e-3, 1e-4), (0.004, 0.0003))


def attack(config: TreeConfig) -> Stage:
    """A fresh exploiter against a frozen policy, in whole games."""
    return Stage(1, None, ATTACK, (2e-3, 3e-4), 1.0, 0.0, config.rules.max_rounds, True)


def plan_stages(config: TreeConfig) -> list[Stage]:
    rate, entropy, magnet = config.learning_rate, config.entropy, config.magnet_weight
    self_play = Stage(
        length=1,
        policy=Schedule((rate, rate / 15), (0.02, 0.003), 2 * magnet),
        exploiter=None,
        critic_rate=(2e-3, 5e-4),
        exploiter_share=0.0,
        heuristic_share=config.heuristic_share,
        game_rounds=config.game_rounds,
    )
    loop = self_play._replace(
        length=config.loop_length,
        policy=Schedule((rate / 1.5, rate / 20), (0.008, entropy), magnet),
        exploiter=Schedule((2e-3, 1e-3), (0.003, 0.001)),
        critic_rate=(1e-3, 5e-4),
        exploiter_share=config.exploiter_share,
        fresh_exploiter=True,
    )
    answer = loop._replace(
        length=1,
        policy=Schedule((rate / 7.5, rate / 50), (entropy, entropy), magnet),
        exploiter=Schedule((1e-3, 5e-4), (0.001, 0.0003)),
        fresh_exploiter=False,
    )
    # Slow, so that the exploiter has time to adapt to each change in the policy.
    slow_answer = answer._replace(
        length=6,
        policy=Schedule((rate / 37.5, rate / 75), (entropy, entropy), magnet),
        exploiter=Schedule((1e-3, 5e-4), (0.001, 0.001)),
        game_rounds=config.rules.max_rounds,
        averaging=1 / 3,
    )
    cycle = [attack(config), answer]
    slow_cycle = [attack(config)._replace(length=4), slow_answer]
    return [self_play, loop, *cycle * config.cycles, *slow_cycle * config.slow_cycles]


def locate(stages: list[Stage], moves: int, budget: int) -> tuple[int, float]:
    """The stage that a run has reached after `moves`, and how far through it."""
    total, start = sum(stage.length for stage in stages), 0
    for index, stage in enumerate(stages):
        if moves * total < (start + stage.length) * budget:
            return index, (moves * total - start * budget) / (stage.length * budget)
        start += stage.length
    return len(stages) - 1, 1.0
