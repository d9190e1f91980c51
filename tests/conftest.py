import pytest

# Helpers assert too, and should fail with the same detail as tests.
pytest.register_assert_rewrite("games", "reference")
