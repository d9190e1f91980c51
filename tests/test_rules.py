"""Rule options: presets, refusals, ids and files."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
import reference
from games import ALL_WILDS, VARIANTS, every_rule_set, finish, is_over, started
from paths import ROOT

from gfbf_env import Rules
from gfbf_env.rules import RULE_KEYWORDS, RuleOptions


@every_rule_set
def test_options_resolve_as_in_the_reference_and_survive_json(options):
    rules = Rules(**options)
    assert rules.to_dict() == json.loads(json.dumps(reference.resolve_options(**options)))
    assert Rules(**rules.to_dict()) == Rules(**rules.changes()) == rules


def test_an_option_beside_a_preset_overrides_it():
    rules = Rules(2, preset="reviews", max_stack=None, bad_stays=False)
    assert (rules.max_stack, rules.bad_stays, rules.good_stays) == (None, False, True)


def test_rules_are_frozen_values():
    rules = Rules(3, **ALL_WILDS)
    with pytest.raises(dataclasses.FrozenInstanceError):
        rules.max_rounds = 5
    assert {rules} == {pickle.loads(pickle.dumps(rules))}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"num_players": 1}, "from 2 to 5"),
        ({"num_players": 6}, "from 2 to 5"),
        ({"num_players": 3.0}, "whole number"),
        ({"num_players": 2, "wild_cards": ["greedy", "sad"]}, "one wild card, not greedy and sad$"),
        ({"deck": (10, 5)}, "too few cards"),
        ({"hand_size": 6}, "too few cards"),
        ({"deck": (20, 6)}, "at most 25"),
        ({"deck": (1, 19), "wild_cards": ["greedy", "sad"]}, "too few Goods"),
        ({"deck": (-1, 24)}, "Goods must be"),
        ({"deck": 20}, "pair"),
        ({"wild_cards": ["blank"]}, "needs a blank_effect"),
        ({"wild_cards": ["blank"], "blank_effect": []}, "needs a blank_effect"),
        ({"wild_cards": ["blank"], "blank_effect": "swap"}, "Valid: nothing, clear_party"),
        ({"wild_cards": ["blank"], "blank_effect": ["nothing"] * 9}, "at most 8"),
        ({"wild_cards": ["sad", "sad"]}, "one copy"),
        ({"wild_cards": ["gredy"]}, "Did you mean 'greedy'"),
        ({"goods_to_win": 1}, "from 2 to 4"),
        ({"goods_to_win": 5}, "from 2 to 4"),
        ({"max_stack": 0}, "max_stack"),
        ({"hand_size": 0}, "hand_size"),
        ({"max_rounds": 0}, "max_rounds"),
        ({"max_rounds": None}, "max_rounds"),
        ({"max_rounds": True}, "max_rounds"),
        ({"bad_stays": "false"}, "true or false"),
        ({"direction": "up"}, "Valid: left, right"),
        ({"preset": "review"}, "Valid: standard, reviews"),
        ({"max_round": 5}, "Did you mean 'max_rounds'"),
        ({"self": 5}, "unknown keyword 'self'"),
    ],
)
def test_unplayable_rules_are_refused_with_the_reason(options, reason):
    with pytest.raises(ValueError, match=reason):
        Rules(**options)


def test_an_effect_without_blank_is_ignored_with_a_warning():
    with pytest.warns(UserWarning, match="ignored"):
        assert Rules(blank_effect="clear_party") == Rules()


def test_ids_never_change():
    # Bots and results carry these. A different id would orphan them.
    ids = [Rules(players).id for players in (2, 3, 4, 5)]
    ids += [Rules(preset="reviews").id, Rules(2, open_deck=True).id, Rules(5, **ALL_WILDS).id]
    assert ids == [
        "2p-10e7df95",
        "3p-679947e0",
        "4p-bc8b2ffc",
        "5p-db1a069f",
        "4p-217a6596",
        "2p-bb1345a2",
        "5p-94b23745",
    ]


def test_ids_follow_the_rules_and_not_their_spelling():
    assert len({Rules(**variant).id for variant in VARIANTS.values()}) == len(VARIANTS)
    spelt_out = Rules(np.int64(4), hand_size=5, deck=[14, 6], wild_cards=["sad", "greedy"])
    assert spelt_out.id == Rules(wild_cards={"greedy", "sad"}).id


def test_every_example_rules_file_loads_and_plays():
    files = sorted(ROOT.glob("configs/rules/*.toml"))
    assert len({Rules.from_file(file) for file in files}) == len(files) >= 4
    for file in files:
        env = started(rules=Rules.from_file(file))
        finish(env)
        assert is_over(env)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_version_1_file_reads_the_same_from_any_editor(tmp_path, encoding, newline):
    text = (ROOT / "tests/formats/rules-v1.toml").read_text()
    (tmp_path / "rules.toml").write_text(text, encoding, newline=newline)
    assert Rules.from_file(tmp_path / "rules.toml") == Rules(
        3,
        preset="reviews",
        max_stack=None,
        deck=(11, 5),
        wild_cards=("sad", "blank"),
        blank_effect=("swap_parties", "clear_party"),
    )


def test_keywords_override_a_file():
    assert (
        Rules.from_file(
            ROOT / "tests/formats/rules-v1.toml", num_players=2, wild_cards="blank"
        ).num_players
        == 2
    )


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"format_version = 2", "Upgrade"),
        (b"max_stak = 3", "Did you mean 'max_stack'"),
        (b"max_stack = ", "not valid TOML"),
        (b"[rules]\nmax_stack = 3", "unknown keyword"),
        (b"\x00\x01\x02", "not text"),
        (b"\nmax_stack =\xc2\xa03", r"line 2.*'max_stack =\\xa03'"),
        (b"```toml\nmax_stack = 3\n```", "line 1.*'```toml'"),
        (b'format_version = "1"', "no quotes"),
        (b"", "no settings"),
        (b"\xef\xbb\xbf \r\n", "no settings"),
        (b"# max_stack = 3\n", "no settings"),
        (b"format_version = 1\n", "no settings"),
    ],
)
def test_a_bad_file_is_named_with_the_reason(tmp_path, content, reason):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(ValueError, match=f"mine.toml.*{reason}"):
        Rules.from_file(tmp_path / "mine.toml")


def test_the_type_lists_every_rule_keyword():
    assert RuleOptions.__optional_keys__ == {"rules", *RULE_KEYWORDS}
