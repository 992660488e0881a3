"""Reading published and our own checkpoints into a network, and writing ours."""

import json
import pickle
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from siamfda._util.files import replacing
from siamfda.errors import PlanError
from siamfda_export.config import Config
from siamfda_export.network import Network

BUNDLED_WEIGHTS = Path(__file__).parent / "lite.safetensors"  # those of the bundled plan
CONFIG_KEY = "siamfda.config"
State = dict[str, Tensor]


def _read(path: Path) -> tuple[object, str | None]:
    """A file's content, and the config that our own checkpoints carry. No code from the file is run."""
    if not path.is_file():
        raise PlanError(f"there is no checkpoint at {path}; check the path")
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                return load_file(path), (file.metadata() or {}).get(CONFIG_KEY)
        content = torch.load(path, "cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError):
        raise PlanError(
            f"{path} is not a checkpoint of plain tensors, or is cut short; "
            "download it again, or save its state_dict alone"
        ) from None
    if isinstance(content, Mapping):
        return content.get("state_dict", content), content.get(CONFIG_KEY)
    return content, None


def _named_tensors(content: object, path: Path) -> State:
    if not isinstance(content, Mapping) or not any(isinstance(value, Tensor) for value in content.values()):
        raise PlanError(f"{path} holds no named tensors; give a state_dict")
    return {
        str(key).removeprefix("module."): value for key, value in content.items() if isinstance(value, Tensor)
    }


def read_state(path: Path) -> State:
    """A file's tensors by their bare names."""
    return _named_tensors(_read(path)[0], path)


def config_entry(config: Config) -> dict[str, str]:
    """What a checkpoint stores beside its tensors."""
    return {CONFIG_KEY: json.dumps(asdict(config))}


def _stored_config(text: str, path: Path) -> Config:
    try:
        return Config(**json.loads(text))
    except (TypeError, ValueError) as error:
        raise PlanError(f"{path} describes a network that this release lacks ({error}); upgrade it") from None


def recognise(state: State) -> Config:
    """For a checkpoint with no config: the shape that most tensors imply, so that a lost one is reported."""

    def has(pattern: str) -> bool:
        return any(re.match(pattern, key) for key in state)

    def usual(pattern: str, axis: int, default: int) -> int:
        sizes = [
            value.shape[axis] for key, value in state.items() if re.match(pattern, key) and value.ndim == 4
        ]
        return max(sizes, key=sizes.count, default=default)

    towers = {match[1] for key in state if (match := re.match(r"head\..*tower\.(\d+)\.", key))}
    return Config(
        backbone="mobilenetv4" if has(r"backbone\.blocks\.") else "resnet50",
        shortcut=1 if usual(r"backbone\.layer[34]\.0\.downsample", -1, 3) == 1 else 3,
        width=usual(r"head\..*conv_(kernel|search)\.0\.", 1, 256),
        context="non-local" if has(r"neck\.gam\d\.phi") else "fda" if has(r"neck\.gam") else "none",
        se=has(r"head\.fc_"),
        tower=len(towers),
        fade=round(float(state["fade"].mean()), 4) if "fade" in state else 0.0,
        weighted_levels=has(r"head\.(cls|loc)_weight"),
        head="joint" if has(r"head\.mix\.") else "levels",
        pruned=usual(r"backbone\.conv_stem\.", 0, 32) < 32,
    )


def load_network(path: Path) -> Network:
    content, config = _read(path)
    state = _named_tensors(content, path)
    network = Network(_stored_config(config, path) if config else recognise(state))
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


def save_weights(network: Network, path: Path) -> None:
    state = {key: tensor.detach().cpu().contiguous() for key, tensor in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(state, config_entry(network.config)))
