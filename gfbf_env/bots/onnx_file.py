"""The exported bot: one ONNX file, and what its metadata must say."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from gfbf_env.bots.protocol import BotError, LoadedBot, describe
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import LEVELS, SIZES
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief
from gfbf_env.support.files import AnyPath, check_format, read_bytes
from gfbf_env.support.version import ENV_VERSION, __version__

if TYPE_CHECKING:
    import onnx

STATELESS_FORMAT, BOT_FORMAT = 1, 2  # the second adds the state
MAX_BOT_BYTES = 512 << 20
INPUTS = ("observation", "action_mask")
OUTPUT = "probabilities"
STATE, NEXT_STATE = "state", "next_state"
_ROWS_AT_ONCE = 8192  # bounds the memory of the hidden layers
_HOW_LOST = "it was cut short, or rewritten by a tool that does not keep metadata"
_EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"


def bot_metadata(
    rules: Rules, observation: str, training: Mapping[str, object], has_state: bool = False
) -> dict[str, str]:
    return {
        "gfbf_format_version": str(BOT_FORMAT if has_state else STATELESS_FORMAT),
        "env_version": ENV_VERSION,
        "package_version": __version__,
        "observation": observation,
        "rules": json.dumps(rules.to_dict()),
        "rules_id": rules.id,
        "training": json.dumps(training),
    }


class OnnxPolicy:
    def __init__(self, model: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # One thread gives the same numbers on any machine size, and leaves no pool spinning.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # Otherwise, weights that a model lacks are sought in the working directory.
        options.add_session_config_entry(_EXTERNAL_FOLDER, os.devnull)
        self.model = model
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.metadata: dict[str, str] = dict(self.session.get_modelmeta().custom_metadata_map)
        self.observation = self.metadata.get("observation")
        shapes = {each.name: each.shape for each in self.session.get_inputs()}
        sizes = [size for size in shapes.get(STATE, [])[1:] if isinstance(size, int)]
        self.state_size = sizes[0] if sizes else 0

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        return self.run([OUTPUT], observations, action_masks)[0]

    def step(self, observations: Array, action_masks: Array, states: Array) -> tuple[Array, ...]:
        return self.run([OUTPUT, NEXT_STATE], observations, action_masks, states)

    def run(self, outputs: list[str], *inputs: Array) -> tuple[Array, ...]:
        parts = []
        for start in range(0, len(inputs[0]), _ROWS_AT_ONCE):
            rows = (array[start : start + _ROWS_AT_ONCE] for array in inputs)
            parts.append(self.session.run(outputs, dict(zip((*INPUTS, STATE), rows, strict=False))))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def __reduce__(self) -> tuple[type["OnnxPolicy"], tuple[bytes]]:
        # A session cannot be copied or sent to a worker process, but its model can.
        return OnnxPolicy, (self.model,)


def graph_of(bot: LoadedBot) -> "onnx.GraphProto":
    """Empty for a bot that is not a file."""
    return _parse(bot.policy.model if isinstance(bot.policy, OnnxPolicy) else b"").graph


def load_onnx(path: AnyPath) -> LoadedBot:
    return open_model(read_bytes(path, "bot file", MAX_BOT_BYTES), str(path))


def open_model(model: bytes, name: str) -> LoadedBot:
    if b"location" in model and _has_external_data(model):  # the first spares importing onnx
        raise BotError(
            f"{name} keeps its weights in another file, as ONNX external data, and a bot is one "
            "file. Put them inside it: onnx.save(onnx.load(path), new_path)"
        )
    try:
        policy = OnnxPolicy(model)
    except MemoryError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise BotError(f"{name} {_why_unreadable(model, error)}") from error
    metadata = policy.metadata
    if "gfbf_format_version" not in metadata:
        if _starts_as_a_bot(model):
            raise BotError(f"{name} has lost its metadata: {_HOW_LOST}")
        raise BotError(
            f"{name} is a foreign ONNX model, not a gfbf_env bot: it has no gfbf_env metadata. "
            "Make bots with gfbf export or gfbf_env.export_bot"
        )
    version = metadata["gfbf_format_version"]
    check_format(name, int(version) if version.isdecimal() else version, BOT_FORMAT)
    try:
        trained_for, level = metadata["env_version"], metadata["observation"]
        parsed = {key: json.loads(metadata[key]) for key in ("rules", "training")}
    except KeyError as error:
        raise BotError(f"{name} has no {error} in its metadata: {_HOW_LOST}") from None
    except (ValueError, RecursionError) as error:
        raise BotError(f"{name} has damaged metadata: {error}") from None
    if trained_for != ENV_VERSION or level not in LEVELS:
        raise BotError(
            f"{name} has an incompatible observation layout: {brief(level)} of "
            f"{brief(trained_for)}, and this environment is {ENV_VERSION}"
        )
    try:
        rules = Rules(**parsed["rules"])
    except (ValueError, TypeError) as error:
        raise BotError(f"{name} is for rules that this release does not have: {error}") from None
    _check_signature(policy, name, SIZES[level], int(version) > STATELESS_FORMAT)
    digest = hashlib.sha256(model).hexdigest()
    return LoadedBot(policy, name, rules, metadata | parsed, pure=True, digest=digest)


def _check_signature(policy: OnnxPolicy, name: str, size: int, has_state: bool) -> None:
    inputs = {each.name: (each.type, each.shape[1:]) for each in policy.session.get_inputs()}
    wanted = {INPUTS[0]: ("tensor(int8)", [size]), INPUTS[1]: ("tensor(int8)", [ACTIONS])}
    outputs, with_state = {OUTPUT}, ""
    if has_state:
        wanted[STATE], outputs = ("tensor(float)", [policy.state_size or -1]), {OUTPUT, NEXT_STATE}
        with_state = f". In format 2 it also takes float {STATE} [n, size], and gives {NEXT_STATE}"
    if inputs != wanted or not outputs <= {each.name for each in policy.session.get_outputs()}:
        raise BotError(
            f"{name} has an incompatible observation layout: a bot takes int8 {INPUTS[0]} "
            f"[n, {size}] and {INPUTS[1]} [n, {ACTIONS}], and gives {OUTPUT}{with_state}"
        )


def _why_unreadable(model: bytes, error: Exception) -> str:
    if not model:
        return "is cut short: it is empty"
    if _parse(model).opset_import:  # they follow the graph, so that is whole
        return f"is an ONNX model that the installed onnxruntime cannot run: {describe(error)}"
    if _starts_as_a_bot(model):
        return "is cut short or damaged: it starts as a gfbf_env bot but is not a whole one"
    if model.startswith(b"PK"):
        return "is a foreign file, not a bot: it is a zip archive. See gfbf export"
    return "is a foreign file, not a gfbf_env bot: it cannot be read as an ONNX model"


def _parse(model: bytes) -> "onnx.ModelProto":
    """Empty for bytes that are no model."""
    import onnx  # slow to import
    from google.protobuf.message import DecodeError

    try:
        return onnx.load_from_string(model)
    except DecodeError:
        return onnx.ModelProto()


def _has_external_data(model: bytes) -> bool:
    from gfbf_env.networks.onnx_writing import parts_of

    return any(getattr(part, "external_data", None) for part in parts_of(_parse(model)))


def _starts_as_a_bot(model: bytes) -> bool:
    import onnx

    from gfbf_env.networks.onnx_writing import IR_VERSION, PRODUCER

    start = onnx.ModelProto(ir_version=IR_VERSION, producer_name=PRODUCER).SerializeToString()
    return start.startswith(model[: len(start)])
