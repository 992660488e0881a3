"""Reading published and our own checkpoints into a network, and writing ours."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from siamfda._util.files import replacing
from siamfda.errors import PlanError
from siamfda_export.config import Config
from siamfda_export.network import Network

BUNDLED_WEIGHTS = Path(__file__).parent / "lite.safetensors"  # those of the bundled plan
State = dict[str, Tensor]


def read_state(path: Path) -> State:
    """A file's tensors by their bare names. No code from the file is run."""
    if not path.is_file():
        raise PlanError(f"there is no checkpoint at {path}; check the path")
    try:
        state = (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError):
        raise PlanError(
            f"{path} is not a checkpoint of plain tensors, or is cut short; "
            "download it again, or save its state_dict alone"
        ) from None
    if isinstance(state, Mapping):
        state = state.get("state_dict", state)
    if not isinstance(state, Mapping) or not any(isinstance(value, Tensor) for value in state.values()):
        raise PlanError(f"{path} holds no named tensors; give a state_dict")
    return {
        str(key).removeprefix("module."): value for key, value in state.items() if isinstance(value, Tensor)
    }


def recognise(state: State) -> Config:
    """The shape that most of the tensors imply, so that one lost tensor is reported and not obeyed."""

    def has(pattern: str) -> bool:
        return any(re.match(pattern, key) for key in state)

    def usual(pattern: str, axis: int, default: int) -> int:
        sizes = [
            value.shape[axis] for key, value in state.items() if re.match(pattern, key) and value.ndim == 4
        ]
        return max(sizes, key=sizes.count, default=default)

    towers = {match[1] for key in state if (match := re.match(r"head\..*\.tower\.(\d+)\.", key))}
    return Config(
        backbone="mobilenetv4" if has(r"backbone\.blocks\.") else "resnet50",
        shortcut=1 if usual(r"backbone\.layer[34]\.0\.downsample", -1, 3) == 1 else 3,
        width=usual(r"head\..*\.conv_(kernel|search)\.0\.", 0, 256),
        context="non-local" if has(r"neck\.gam\d\.phi") else "fda" if has(r"neck\.gam") else "none",
        se=has(r"head\.fc_"),
        tower=len(towers),
        fade=round(float(state["fade"].mean()), 4) if "fade" in state else 0.0,
        weighted_levels=has(r"head\.(cls|loc)_weight"),
    )


def load_network(path: Path) -> Network:
    state = read_state(path)
    network = Network(recognise(state))
    wanted = network.state_dict()
    for key, tensor in wanted.items():
        if key.endswith("num_batches_tracked"):
            state[key] = tensor
        elif key not in state:
            raise PlanError(
                f"{path} lacks the tensor {key}; give a whole SiamFDA, SiamBAN or Lite checkpoint"
            )
        elif state[key].shape != tensor.shape:
            raise PlanError(
                f"{key} in {path} has shape {list(state[key].shape)}, and {network.config.name} "
                f"needs {list(tensor.shape)}; check that this is the right file"
            )
        elif not state[key].isfinite().all():
            raise PlanError(f"{key} in {path} holds NaN or infinity; use an earlier checkpoint")
    if unknown := sorted(state.keys() - wanted.keys()):
        raise PlanError(
            f"{path} has the tensor {unknown[0]}, which {network.config.name} lacks; check the file"
        )
    network.load_state_dict(state)
    return network.eval()


def save_weights(network: torch.nn.Module, path: Path) -> None:
    state = {key: tensor.detach().cpu().contiguous() for key, tensor in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(state))
