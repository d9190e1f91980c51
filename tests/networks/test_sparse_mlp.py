import itertools

import numpy as np
import pytest

from gfbf_env.networks.sparse_mlp import SparseMLP


def random_layers(sizes, rng):
    return [
        (rng.normal(size=(outputs, inputs)) / inputs**0.5, rng.normal(size=outputs))
        for inputs, outputs in itertools.pairwise(sizes)
    ]


@pytest.mark.parametrize("sizes", [(5, 7), (64, 128, 128, 7), (130, 200, 3, 65, 2), (9, 16, 90)])
@pytest.mark.parametrize("count", [0, 1, 33])
def test_it_gives_what_matrix_products_give(sizes, count):
    rng = np.random.default_rng(0)
    table = (rng.integers(1, 25, (50, 300)) * (rng.random((50, 300)) < 0.2)).astype(np.int8)
    columns, rows = rng.choice(300, sizes[0], replace=False), rng.integers(50, size=count)
    network = SparseMLP(random_layers(sizes, rng), columns)
    layers = random_layers(sizes, rng)
    network.load(layers)
    expected = table[rows][:, columns]
    for weight, bias in layers:
        expected = np.maximum(expected, 0) @ weight.T + bias
    np.testing.assert_allclose(network(table, rows), expected, atol=1e-4)


def test_rows_that_are_too_short_are_refused():
    network = SparseMLP(random_layers((10, 7), np.random.default_rng(0)))
    with pytest.raises(ValueError, match="reads 10 entries, and got 9"):
        network(np.zeros((1, 9), np.int8), np.arange(1))
