"""The game and its trained bots as pure JAX functions, with Pgx's conventions."""

from gfbf_env.support.checks import require_extra

require_extra("jax", "gfbf_env.jax", "jax")

from gfbf_env.jax.bots import export_bot, policy  # noqa: E402
from gfbf_env.jax.env import Env, State, make  # noqa: E402

__all__ = ["Env", "State", "export_bot", "make", "policy"]
