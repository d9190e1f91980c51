"""A model that runs in this process, through transformers."""

import functools
import hashlib
import itertools
import json
import operator
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from gfbf_env.bots.text.models import LOCAL_MAX_TOKENS, Messages, Reply, without_keys
from gfbf_env.bots.text.reasoning import without_reasoning

_ONE_AT_A_TIME = threading.Lock()
_MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja", ".model", ".txt")


class LocalModel:
    """It keeps the weights that it loaded. Bots that name the same files share them."""

    def __init__(self, name: str, settings: Mapping[str, float]) -> None:
        self._name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self._settings, self.network = settings, _load(self._name)

    def identity(self) -> str:
        return self.network.digest

    def reply(self, messages: Messages, seed: int) -> Reply:
        with _ONE_AT_A_TIME, torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(seed)
            return self.network.generate(messages, **self._settings)

    def log_likelihoods(self, messages: Messages, answers: Sequence[str]) -> list[float]:
        """For each answer, the log of the chance that the reply starts with it."""
        with _ONE_AT_A_TIME, torch.no_grad():
            return self.network.score(messages, answers)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"network": self.identity()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, network=_load(state["_name"]))
        if self.identity() != state["network"]:
            raise ValueError(f"the model {self._name!r} has changed since this bot was loaded")


class _Network:
    def __init__(self, name: str) -> None:
        config = transformers.AutoConfig.from_pretrained(name)
        self.has_encoder = config.is_encoder_decoder
        kind: Any = transformers.AutoModelForCausalLM
        if self.has_encoder:
            kind = transformers.AutoModelForSeq2SeqLM
        on_gpu = torch.cuda.is_available()
        # Weights that are mapped from a file would change when it is written over.
        self.model, loading = kind.from_pretrained(
            name,
            dtype="auto" if on_gpu else torch.float32,
            disable_mmap=not on_gpu and Path(name).is_dir(),
            output_loading_info=True,
        )
        if missing := loading["missing_keys"]:
            raise ValueError(f"its files lack the weights {min(missing)}, which would be random")
        self.model.to("cuda" if on_gpu else "cpu")
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        text_config = config.get_text_config(decoder=True)
        self._context = getattr(text_config, "max_position_embeddings", None) or 1 << 30
        self._rewinds = not self.has_encoder and _can_rewind(self.model, text_config)
        self._cache, self._cached = transformers.DynamicCache(), list[int]()

    @functools.cached_property
    def digest(self) -> str:
        """Of what was loaded, so that it holds wherever the files are and whatever they become."""
        configs = [self.model.config.to_diff_dict(), self.model.generation_config.to_diff_dict()]
        for config in configs:
            config.pop("transformers_version", None)
        fast = getattr(self.tokenizer, "backend_tokenizer", None)
        words = json.loads(fast.to_str()) if fast else self.tokenizer.get_vocab()
        words |= {"truncation": None, "padding": None}  # encoding changes these
        described = [configs, words, self.tokenizer.chat_template, self.tokenizer.eos_token]
        found = hashlib.sha256(json.dumps(described, sort_keys=True, default=str).encode())
        for weights in self.model.state_dict().values():
            found.update(weights.cpu().flatten().view(torch.uint8).numpy())
        return found.hexdigest()

    def generate(
        self, messages: Messages, max_tokens: float = LOCAL_MAX_TOKENS, temperature: Any = None
    ) -> Reply:
        text = self._render(messages)
        if len(messages) > 1 and len(self._encode(text)) + max_tokens > self._context:
            # Its bad answers leave no room for another, so it gets only the last correction.
            content = f"{messages[0]['content']}\n\n{messages[-1]['content']}"
            text = self._render(messages := [{"role": "user", "content": content}])
        prompt, own = self._fitted(text), self.model.generation_config
        most = min(max_tokens, self._context - (1 if self.has_encoder else len(prompt)))
        ends = own.eos_token_id if isinstance(own.eos_token_id, list) else [own.eos_token_id]
        ends = [end for end in (*ends, self.tokenizer.eos_token_id) if end is not None]
        settings = {"max_new_tokens": most, "eos_token_id": ends or None, "max_length": None}
        settings |= {"num_return_sequences": 1, "return_dict_in_generate": False}
        settings |= {"forced_eos_token_id": None, "top_k": own.top_k or 0}  # and not the stock 50
        if temperature is not None:
            settings |= {"do_sample": temperature > 0, "temperature": temperature or None}
        if self._rewinds and (own.num_beams or 1) == 1:
            cache = self._cache_for(prompt[:-1])
            settings |= {"cache": cache, "cache_implementation": None, "use_cache": True}
        tokens = self._tensor(prompt)
        output = self.model.generate(
            tokens, attention_mask=torch.ones_like(tokens), tokenizer=self.tokenizer, **settings
        )
        new = output[0, 1 if self.has_encoder else len(prompt) :].tolist()
        ended = new[-1] in ends
        # Special tokens are kept, since some of them mark the reasoning.
        said = "<think>" * _opens_reasoning(text, messages)
        said += self.tokenizer.decode(new[:-1] if ended else new)
        return Reply(said, len(new) >= most and not ended, "", len(prompt), len(new))

    def score(self, messages: Messages, answers: Sequence[str]) -> list[float]:
        text = self._render(messages, enable_thinking=False)
        prompt, scores = self._fitted(text), []
        if self.has_encoder:
            encoded = self.model.get_encoder()(self._tensor(prompt))
            endings = [self.tokenizer.encode(each, add_special_tokens=False) for each in answers]
        else:
            # An answer's first token may take in the end of the prompt, such as a space.
            wholes = [self._fitted(text + answer) for answer in answers]
            shared = min(_shared(prompt, whole) for whole in wholes)
            prompt, endings = prompt[:shared], [whole[shared:] for whole in wholes]
        for tokens in endings:
            if self.has_encoder:
                output = self.model(encoder_outputs=encoded, labels=self._tensor(tokens))
            elif self._rewinds:
                cache = self._cache_for(prompt[:-1])
                output = self.model(self._tensor(prompt[-1:] + tokens[:-1]), cache=cache)
            else:
                output = self.model(self._tensor(prompt + tokens[:-1]), use_cache=False)
            logs = output.logits[0, -len(tokens) :].float().log_softmax(-1)
            scores.append(logs[range(len(tokens)), tokens].sum().item())
        likely = self.tokenizer.decode((logs[0].exp() > 0.5).nonzero().flatten().tolist())
        if _opens_reasoning(text, messages) or without_reasoning(likely) is None:
            raise ValueError(
                "this model starts its replies with reasoning, where likelihood would score the "
                "answers. Leave out likelihood, and let it write"
            )
        return scores

    def _render(self, messages: Messages, **options: bool) -> str:
        if not self.tokenizer.chat_template:
            return "".join(each["content"] + "\n" for each in messages)
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **options
        )

    def _encode(self, text: str) -> list[int]:
        plain = not self.tokenizer.chat_template  # a template writes its own special tokens
        return self.tokenizer.encode(text, add_special_tokens=plain, verbose=False)

    def _fitted(self, text: str) -> list[int]:
        if len(tokens := self._encode(text)) >= self._context:
            raise ValueError(f"the prompt has {len(tokens):,} tokens: it reads {self._context:,}")
        return tokens

    def _cache_for(self, tokens: list[int]) -> transformers.DynamicCache:
        """Prompts start alike, so only what differs from the last one is read."""
        shared = _shared(self._cached, tokens)
        self._cached = []  # if this is interrupted, the next call starts afresh
        if not shared:
            self._cache = transformers.DynamicCache()
        elif extra := self._cache.get_seq_length() - shared:
            self._cache.crop(-extra)
        if shared < len(tokens):
            self.model.base_model(self._tensor(tokens[shared:]), cache=self._cache, use_cache=True)
        self._cached = tokens
        return self._cache

    def _tensor(self, tokens: list[int]) -> torch.Tensor:
        return torch.tensor([tokens], device=self.model.device)


def _shared(first: list[int], second: list[int]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _opens_reasoning(text: str, messages: Messages) -> bool:
    return without_reasoning(text.rpartition(messages[-1]["content"])[2]) is None


def _can_rewind(model: Any, config: Any) -> bool:
    """A recurrent state cannot be cut back, nor can keys whose rotation depends on the length."""
    if not (model.is_backend_compatible() and model._supports_default_dynamic_cache()):
        return False
    layers = {type(layer) for layer in transformers.DynamicCache(config=config).layers}
    rope = str(getattr(config, "rope_parameters", ""))
    fixed = "longrope" not in rope and "dynamic" not in rope
    return fixed and layers <= {DynamicLayer, DynamicSlidingWindowLayer}


def _load(name: str) -> _Network:
    try:
        if not Path(name).is_dir():  # the hub's cache has a folder for each revision
            return _load_version(name, transformers.utils.cached_file(name, "config.json"))
        files = [each.stat() for each in Path(name).iterdir() if each.suffix in _MODEL_FILES]
        stamps = sorted((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in files)
        return _load_version(name, str(stamps))
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot load the model {name!r}: {without_keys(str(error))}") from None


@functools.lru_cache(maxsize=4)
def _load_version(name: str, version: str | None) -> _Network:
    return _Network(name)
