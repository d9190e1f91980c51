"""Checkpoints: a trainer's arrays in an .npz file, with no pickle."""

import io
import warnings
import zipfile
from pathlib import Path

import numpy as np

from gfbf_env.learn.common.trainer import StateDict
from gfbf_env.support.files import check_format, write_atomically

CHECKPOINT_FORMAT = 2
MAX_CHECKPOINT_BYTES = 16 << 30
FOLDER = "checkpoints"
KEPT = 3
UNRECORDED_HOOKS = "unrecorded"  # under "hooks/": there were some, and nothing says which


def list_checkpoints(run: Path) -> list[Path]:
    """Newest first."""
    numbered = [file for file in (run / FOLDER).glob("*.npz") if file.stem.isdecimal()]
    return sorted(numbered, key=lambda file: int(file.stem), reverse=True)


def kept_bot(run: Path, moves: int) -> Path:
    """A checkpoint with this file beside it is never removed."""
    return run / FOLDER / f"{moves:012d}.onnx"


def write_checkpoint(run: Path, moves: int, arrays: StateDict) -> None:
    buffer = io.BytesIO()
    contents = arrays | {"format_version": np.array(CHECKPOINT_FORMAT)}
    np.savez(buffer, **contents)  # type: ignore[arg-type]
    write_atomically(run / FOLDER / f"{moves:012d}.npz", buffer.getvalue())
    # A file that is newer than this one was damaged, and must not count as one of those kept.
    older = [file for file in list_checkpoints(run) if int(file.stem) <= moves]
    for file in older[KEPT:]:
        if not kept_bot(run, int(file.stem)).exists():
            file.unlink()


def read_newest_checkpoint(run: Path) -> StateDict | None:
    """The newest whole checkpoint, or None if the run has not written any."""
    for file in list_checkpoints(run):
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_CHECKPOINT_BYTES:
                    raise ValueError(f"it holds over {MAX_CHECKPOINT_BYTES >> 30} GB")
            with np.load(file, allow_pickle=False) as saved:
                arrays = dict(saved)
            version = arrays.pop("format_version").item()
        except MemoryError:  # which says nothing about the file
            raise
        except Exception as error:  # damage shows as almost any kind of error
            warnings.warn(f"passing over the damaged checkpoint {file}: {error}", stacklevel=1)
            continue
        check_format(file, version, CHECKPOINT_FORMAT)
        return _from_format_1(arrays) if version == 1 else arrays
    if list_checkpoints(run):
        raise ValueError(f"every checkpoint in {run / FOLDER} is damaged")
    return None


def _from_format_1(arrays: StateDict) -> StateDict:
    """Release 0.2's PPO with hooks had its critic apart, and no past versions or exploiter."""
    if not any(key.startswith("own_network/") for key in arrays):
        return arrays
    copies = ["network", "exploiter", *(f"past{i}" for i in range(8))]
    heirs = {"own_network": copies, "magnet": ["magnet"], "average": ["average"]}
    heirs["critic"] = [*copies, "magnet", "average"]
    migrated = {f"hooks/{UNRECORDED_HOOKS}": np.array(True)}
    for key, array in arrays.items():
        part, _, name = key.partition("/")
        half = "critic" if part == "critic" else "policy"
        keys = [f"{heir}/{half}.{name}" for heir in heirs.get(part, [])]
        migrated |= dict.fromkeys(keys or [key], array)
    return migrated
