import pytest

import gfbf_env  # noqa: F401 - before any test imports onnxruntime, to turn its reports off

# Helpers assert too, and should fail with the same detail as tests.
pytest.register_assert_rewrite("games", "reference")
