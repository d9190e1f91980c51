"""JAX comes through fixtures, so that these files are collected where it is not installed."""

import importlib

import pytest


@pytest.fixture
def jax(request):
    module = importlib.import_module("jax")
    importlib.import_module("gfbf_env.jax")
    # Compiling is most of the quick tests' time.
    quick = request.node.get_closest_marker("slow") is None
    module.config.update("jax_disable_most_optimizations", quick)
    yield module
    module.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def jax_games(jax):
    return importlib.import_module("jax_games")
