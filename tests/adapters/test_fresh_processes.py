"""What must work in a process that has not imported the package, such as release 0.1's files.

That release wrote each `*-0.1.*` sample. They name its modules, which must stay importable.
"""

import subprocess
import sys

from paths import FORMATS


def fresh(program, *arguments):
    """What the program prints, as words."""
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_id_with_its_module_needs_no_import():
    program = """
import sys, gymnasium
assert "gfbf_env" not in sys.modules and "gfbf/SingleAgent-v0" not in gymnasium.registry
env = gymnasium.make("gfbf_env:gfbf/SingleAgent-v0", num_players=3)
envs = gymnasium.make_vec("gfbf_env:gfbf/SingleAgent-v0", num_envs=2)
print(env.unwrapped.rules.num_players, *env.reset(seed=0)[0].shape, *envs.reset(seed=0)[0].shape)
"""
    assert fresh(program) == ["3", "256", "2", "256"]


def test_a_released_gymnasium_spec_makes_its_environments():
    program = """
import pathlib, sys, gymnasium
spec = gymnasium.envs.registration.EnvSpec.from_json(pathlib.Path(sys.argv[1]).read_text())
for env in gymnasium.make(spec), gymnasium.make_vec(spec, 2):
    print(env.unwrapped.rules.num_players, *env.reset(seed=0)[0].shape)
"""
    assert fresh(program, FORMATS / "gymnasium-spec-0.1.json") == ["3", "256", "3", "2", "256"]


def test_a_released_stable_baselines3_model_loads_and_learns_on():
    program = """
import sys
from sb3_contrib import MaskablePPO
model = MaskablePPO.load(sys.argv[1], device="cpu")
print(type(model.action_space).__module__, model.num_timesteps)
import gfbf_env
model.set_env(gfbf_env.SB3VecEnv(2, num_players=3, observation_dtype="int8"))
print(model.learn(8, reset_num_timesteps=False).num_timesteps)
"""
    assert fresh(program, FORMATS / "sb3-model-0.1.zip") == ["gfbf_env.envs.spaces", "8", "16"]
