"""GRPO on TRL 1.21: a language model learns one seat against fixed bots. A file to run or copy.

python train/grpo.py MODEL OUT   # a chat model on the hub or in a folder, and a new folder
"""

import random
import sys
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer
from trl.models import unwrap_model_for_generation

import gfbf_env

RULES, OPPONENTS = gfbf_env.Rules(2), "heuristic"
STEPS, DEALS, GROUP = 200, 4, 8  # an optimiser step plays each of DEALS deals GROUP times


def answer(prompts: list[str], trainer: Any) -> list[tuple[list[int], list[int]]]:
    """The tokens of each prompt and reply. We open the bracket, so that a small model answers."""
    tokenizer, ends = trainer.processing_class, trainer.eos_token_ids
    chats = [[{"role": "user", "content": str(prompt)}] for prompt in prompts]
    template = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
    texts = [text + "[" for text in tokenizer.apply_chat_template(chats, **template)]
    asked = tokenizer(texts, add_special_tokens=False)
    batch = tokenizer.pad(dict(asked), padding_side="left", return_tensors="pt")
    sampling = trainer.generation_kwargs | {"eos_token_id": ends}
    with unwrap_model_for_generation(trainer.model_wrapped, trainer.accelerator) as model:
        output = model.generate(**batch.to(model.device), **sampling)
    rows = output[:, batch["input_ids"].shape[1] :].tolist()
    cut = [row[: next((i + 1 for i, t in enumerate(row) if t in ends), None)] for row in rows]
    return list(zip(asked["input_ids"], cut, strict=True))


def play(deals: list[str], trainer: Any) -> dict[str, Any]:
    """A whole game for each seed. TRL repeats one for a group, which so shares its deal."""
    envs = [gfbf_env.TextEnv(OPPONENTS, retries=0, rules=RULES) for _ in deals]
    turns: dict[gfbf_env.TextEnv, list] = {env: [] for env in envs}
    for env, deal in zip(envs, deals, strict=True):
        env.reset(seed=int(deal))
    while playing := [env for env in envs if not env.state.done]:
        replies = answer([env.get_observation()[1] for env in playing], trainer)
        for env, (prompt, reply) in zip(playing, replies, strict=True):
            turns[env].append((prompt, reply))
            env.step("[" + trainer.processing_class.decode(reply, skip_special_tokens=True))
    # TRL takes one sequence a game. A prompt stands alone, so any turn can be that sequence.
    prompts, replies = map(list, zip(*(random.choice(turns[env]) for env in envs), strict=True))
    return {"prompt_ids": prompts, "completion_ids": replies, "logprobs": None, "game": envs}


def score(game: list[Any], **_: Any) -> list[float | None]:
    """The model's return. A bad answer forfeits, and costs 1 more, to be worse than any loss."""
    ends = [(env.state.current_player_id, *env.close()) for env in game]
    return [returns[seat] - counts[seat]["forfeits"] for seat, returns, counts in ends]


def train(model: str, out: Path, **settings: Any) -> GRPOTrainer:
    out.mkdir(parents=True)  # an earlier model is never overwritten
    settings |= {"num_generations": GROUP, "gradient_accumulation_steps": DEALS * GROUP}
    settings |= {"per_device_train_batch_size": 1, "max_completion_length": 32}
    config = GRPOConfig(str(out), max_steps=STEPS, bf16=torch.cuda.is_available(), **settings)
    deals = Dataset.from_dict({"prompt": [str(seed) for seed in range(STEPS * DEALS)]})
    trainer: Any = GRPOTrainer(model, score, config, deals, rollout_func=play)
    vocabulary = trainer.processing_class.get_vocab()
    trainer.eos_token_ids += [index for token, index in vocabulary.items() if "]" in token]
    trainer.train()
    trainer.save_model()
    return trainer


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    train(sys.argv[1], Path(sys.argv[2]), logging_steps=1)
