"""A model as its publisher ships it: in a folder, or on the Hugging Face hub."""

import json
import re
from pathlib import Path
from typing import Any

from registry.errors import RegistryError
from registry.models.local.folders import folder_named

_HUB_ID = r"\w[\w.-]*(/\w[\w.-]*)?"
_WEIGHTS = "model.safetensors"


class Source:
    """Fetches files one at a time, so an unusable model is refused before its weights download."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._folder = folder_named(name)
        if self._folder is None and not re.fullmatch(_HUB_ID, name):
            raise RegistryError(f"'{name}' is neither a folder nor an id on the Hugging Face hub.")

    def find(self, file: str) -> Path | None:
        if self._folder is None:
            return self._download(file)
        return self._folder / file if (self._folder / file).is_file() else None

    def path(self, file: str) -> Path:
        if path := self.find(file):
            return path
        raise RegistryError(
            f"'{self._name}' has no {file}. Name a chat model in the Transformers format, "
            "with safetensors weights."
        )

    def table(self, file: str, *, required: bool = True) -> dict[str, Any]:
        path = self.path(file) if required else self.find(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise RegistryError(f"{path} is not a JSON object: {error}.") from error

    def weights(self) -> list[Path]:
        whole = self.find(_WEIGHTS)
        index = {} if whole else self.table(f"{_WEIGHTS}.index.json", required=False)
        shards = {Path(file).name for file in index.get("weight_map", {}).values()}
        return [self.path(file) for file in sorted(shards) or [_WEIGHTS]]

    def _download(self, file: str) -> Path | None:
        import huggingface_hub as hub
        from huggingface_hub import errors

        # What is on disk is used as it is: no network, and no new revision in the middle of a diff.
        known = hub.try_to_load_from_cache(self._name, file)
        if known is not None:
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(hub.hf_hub_download(self._name, file))
        except Exception as error:  # its errors come from several libraries, by version
            offline = isinstance(error, errors.LocalEntryNotFoundError)
            if isinstance(error, errors.EntryNotFoundError) and not offline:
                return None
            cause = error.__cause__ if offline and error.__cause__ else error
            reason = str(cause).strip().partition("\n")[0].rstrip(".")
            raise RegistryError(
                f"Cannot download {file} of '{self._name}' from the Hugging Face hub: {reason}. "
                "Check the name and the network, set HF_TOKEN for a gated model, or name a folder."
            ) from error
