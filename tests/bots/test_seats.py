import numpy as np

from gfbf_env import BatchEnv, load_bot
from gfbf_env.bots.population import RandomBot
from gfbf_env.bots.seats import SeatedBots
from gfbf_env.engine.layout import SIZES


def test_rows_are_grouped_in_the_bots_order_without_the_idle():
    rows, masks = BatchEnv(4, seed=0).reset()[:2]
    seated = SeatedBots([load_bot(RandomBot())] * 3, 4, 4)
    answers = seated.ask(np.array([2, -1, 0, 2]), np.zeros(4, int), rows, masks)
    assert [asked.tolist() for asked, _ in answers] == [[2], [0, 3]]


def test_only_a_pure_bot_is_spared_its_forced_moves():
    free, forced = [1, 1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0]
    masks = np.array([forced, free, forced, free, free, forced], np.int8)
    observations = np.zeros((len(masks), SIZES["table"]), np.int8)
    bots = [load_bot("random"), load_bot(RandomBot()), load_bot("random")]
    acting, seats = np.array([0, 0, 1, 1, -1, 2]), np.zeros(6, int)
    pure, own = SeatedBots(bots, 6, 4).ask(acting, seats, observations, masks)
    assert (pure[0].tolist(), own[0].tolist()) == ([1], [2, 3])
    assert own[1][:, :2].tolist() == [[1, 0], [0.5, 0.5]]
