"""Reading safetensors files one tensor at a time. numpy has no bfloat16, so no library will."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from registry.errors import RegistryError

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_LONGEST_HEADER = 100_000_000  # the format's own limit


class Weights:
    def __init__(self, files: Iterable[Path]) -> None:
        self._tensors: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        for path in files:
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                try:
                    header = dict(json.loads(file.read(length if length < _LONGEST_HEADER else 0)))
                except (ValueError, TypeError) as error:
                    raise _damaged(path) from error
            self._tensors |= {name: (path, 8 + length, entry) for name, entry in header.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._tensors:
            raise RegistryError(f"The weights have no tensor '{name}'.")
        path, start, entry = self._tensors[name]
        if entry["dtype"] not in _STORED_AS:
            raise RegistryError(f"{path} holds {entry['dtype']} weights. Use an unquantized model.")
        count, offset = math.prod(entry["shape"]), start + entry["data_offsets"][0]
        values = np.fromfile(path, _STORED_AS[entry["dtype"]], count, offset=offset)
        if values.size != count:
            raise _damaged(path)
        if entry["dtype"] == "BF16":  # the upper half of a float32
            values = values.astype("<u4")
            values <<= 16
            values = values.view("<f4")
        return values.astype(np.float32, copy=False).reshape(entry["shape"])


def _damaged(path: Path) -> RegistryError:
    return RegistryError(
        f"{path} is not a whole safetensors file. Fetch it again (in a clone: git lfs pull)."
    )
