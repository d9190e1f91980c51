"""Training and export: the only home of torch. `api` and `config` import without it."""
