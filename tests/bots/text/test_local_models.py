"""Small models of several architectures, made here, against transformers' plain calls."""

import pickle
import shutil

import pytest

import gfbf_env

pytestmark = pytest.mark.text
WORDS = ["word", "<end>", "[flip]", "[pass]", "<think>", "</think>", "a", "b"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"num_key_value_heads": 2, "intermediate_size": 16, "initializer_range": 0.2}
ARCHITECTURES = {
    "llama": {},
    "mistral": {"sliding_window": 3},
    "mamba": {"state_size": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "rwkv": {},
}


def save(folder, kind="llama", says=None, start="", seed=0, **settings):
    """With `says`, each word is followed by the one that it gives, or else by <end>."""
    import tokenizers
    import torch
    import transformers

    torch.manual_seed(seed)
    ids = {"vocab_size": len(WORDS), "bos_token_id": None, "eos_token_id": 1, "pad_token_id": 1}
    config = transformers.AutoConfig.for_model(kind, **ids, **SIZES, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False).eval()
    if says is not None:
        for weights in (*model.model.layers.parameters(), model.lm_head.weight):
            weights.zero_()
        model.model.embed_tokens.weight.copy_(torch.eye(len(WORDS), 16))
        for place, word in enumerate(WORDS):
            model.lm_head.weight[WORDS.index(says.get(word, "<end>")), place] = 9
    model.save_pretrained(folder)
    vocabulary = tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}, unk_token="word")
    words = tokenizers.Tokenizer(vocabulary)
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens(["<think>", "</think>"])
    template = "{% for m in messages %}{{ m.content }} {% endfor %}word " + start
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<end>", chat_template=template
    ).save_pretrained(folder)
    return model


def score(folder, options=""):
    rules = gfbf_env.Rules(2, deck=(4, 1), hand_size=1, goods_to_win=3, max_rounds=2)
    return gfbf_env.evaluate(f"hf:{folder}?{options}", "always-pass", games=2, rules=rules)


def forfeits(folder, options=""):
    return next(iter(score(folder, options).text_usage.values()))["forfeits"]


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_replies_and_chances_are_those_of_the_model_with_no_cache_kept(tmp_path, kind):
    import torch

    from gfbf_env.bots.text.local import LocalModel

    plain = save(tmp_path, kind, **ARCHITECTURES[kind])
    model = LocalModel(str(tmp_path), {"max_tokens": 4})
    for prompt in ("a b a a b b a", "a b a a b a a b", "a b b"):
        messages = [{"role": "user", "content": prompt}]
        tokens = [WORDS.index(word) for word in f"{prompt} word".split()]
        logs = plain(torch.tensor([[*tokens, 6]])).logits[0].log_softmax(-1)
        expected = [logs[-2, 2].item(), (logs[-2, 6] + logs[-1, 7]).item()]
        assert model.log_likelihoods(messages, ["[flip]", "a b"]) == pytest.approx(
            expected, abs=1e-3
        )
        new = plain.generate(torch.tensor([tokens]), max_new_tokens=4)[0, len(tokens) :]
        assert model.reply(messages, 0).text.split() == [WORDS[i] for i in new if i != 1]


@pytest.mark.parametrize(
    ("says", "start", "options", "expected"),
    [
        ({"word": "[flip]"}, "", "max_tokens=2", 0),
        ({"word": "[flip]", "[flip]": "a", "a": "a"}, "", "max_tokens=3", 2),
        ({"word": "<think>", "<think>": "[flip]"}, "", "", 2),
        ({"<think>": "[flip]"}, "<think>", "", 2),
        ({"<think>": "[pass]", "[pass]": "</think>"}, "<think>", "", 2),
        ({"<think>": "</think>", "</think>": "[flip]"}, "<think>", "", 0),
    ],
)
def test_only_a_finished_answer_counts(tmp_path, says, start, options, expected):
    save(tmp_path, says=says, start=start)
    assert forfeits(tmp_path, options) == expected


@pytest.mark.parametrize(("says", "start"), [({"word": "<think>"}, ""), ({}, "<think>")])
def test_likelihood_is_refused_for_a_model_that_reasons_first(tmp_path, says, start):
    save(tmp_path, says=says, start=start)
    with pytest.raises(gfbf_env.BotError, match="starts its replies with reasoning"):
        score(tmp_path, "likelihood")


def test_a_reply_stops_at_the_end_of_the_context_and_is_asked_again(tmp_path):
    save(tmp_path, says={"word": "a", "a": "a"}, max_position_embeddings=420)
    assert forfeits(tmp_path) == 2
    save(tmp_path, max_position_embeddings=20)
    with pytest.raises(gfbf_env.BotError, match="it reads 20"):
        score(tmp_path)


def test_the_identity_is_that_of_the_weights_that_play(tmp_path):
    def load(folder):
        return gfbf_env.load_bot(f"hf:{tmp_path / folder}?likelihood")

    save(tmp_path / "first")
    save(tmp_path / "other", seed=1)
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    first = load("first")
    shutil.copy(tmp_path / "other/model.safetensors", tmp_path / "first")
    assert first.policy.identity() == load("copy").policy.identity()
    assert first.policy.identity() != load("first").policy.identity()
    with pytest.raises(ValueError, match="has changed since"):
        pickle.loads(pickle.dumps(first))
