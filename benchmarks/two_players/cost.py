"""What a bracket costs: python benchmarks/two_players/cost.py [BOT]"""

import resource
import sys
import time
import warnings

import gfbf_env

if __name__ == "__main__":
    bot = sys.argv[1] if len(sys.argv) > 1 else "champion-v2"
    with warnings.catch_warnings(action="ignore"):  # a tiny game, only to compile
        gfbf_env.exploit("champion-v2", kind="bracket", num_players=2, hand_size=2, max_rounds=2)
    start = time.process_time()
    lower, upper = gfbf_env.exploit(bot, num_players=2).interval
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{bot}: {lower:.4f} to {upper:.4f}, {seconds:.0f} CPU seconds, {peak >> 10} MB")
