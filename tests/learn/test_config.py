import pytest

from gfbf_env import Rules, sweep, train
from gfbf_env.learn.config import load_config, parse_override

TEXT = '# café\nseed = 3\nmoves = 2e6\n\n[rules]\nnum_players = 3\nmax_stack = "none"\n'


@pytest.mark.parametrize("path", ["configs/quick.toml", "quick.toml", "configs/quick"])
def test_a_missing_file_is_never_taken_for_the_shipped_config(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sweep.toml").write_text(f'base = "{path}"')
    for start, source in ((train, path), (sweep, path), (sweep, "sweep.toml")):
        with pytest.raises((FileNotFoundError, ValueError), match="quick"):
            start(source)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "run.toml").write_text(TEXT, encoding=encoding, newline=newline)
    config = load_config(tmp_path / "run.toml")
    assert (config.seed, config.moves, config.rules) == (3, 2_000_000, Rules(3))


def test_a_resolved_config_reads_back_equal(tmp_path):
    config = load_config("quick", {"rules.wild_cards": ["sad"], "learning_rate": 1e-5})
    (tmp_path / "resolved.toml").write_text(config.to_toml())
    assert load_config(tmp_path / "resolved.toml") == config


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rte = 0.1", "nearest valid one is 'learning_rate'"),
        ("num_players = 3", "nearest valid one is 'rules.num_players'"),
        ("[rule]\nnum_players = 3", "nearest valid one is 'rules'"),
        ("[rules]\nmax_round = 3", "Did you mean 'max_rounds'"),
        ("[rules]\nseed = 3", "move it above"),
        ("moves = 'many'", "moves = 'many'"),
        ("learning_rate = nan", "learning_rate = nan"),
        ("hidden = []", "hidden"),
        ("games = 1_000_000_000", "at most"),
        ("algorithm = 'pop'", "Did you mean 'ppo'"),
        ("seed = ", "not valid TOML"),
        ("# only a comment", "no settings"),
        ("format_version = 2", "Upgrade gfbf_env"),
        pytest.param("#" * (2 << 20), "too large", id="oversized"),
    ],
)
def test_a_bad_config_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_config(tmp_path / "run.toml")


@pytest.mark.parametrize(
    ("text", "parsed"),
    [("hidden=[8, 8]", ("hidden", [8, 8])), ("device = cuda:0", ("device", "cuda:0"))],
)
def test_overrides_are_toml_or_bare_strings(text, parsed):
    assert parse_override(text) == parsed
