"""Find an encoder's pretrained weights: on the Hugging Face hub, or where the user has put them."""

import hashlib
from functools import cache
from pathlib import Path

from wdc.config.model import ModelConfig
from wdc.errors import UserError
from wdc.models.outside.timm_models import description

_FILE = "model.safetensors"


def has_weights(model: ModelConfig) -> bool:
    """Whether wdc loads weights into the encoder. The user's own function may also bring them itself."""
    return model.outside and (isinstance(model.pretrained, str) or bool(model.timm_name and model.is_pretrained))


def read_weights(model: ModelConfig) -> bytes | None:
    """The content of the safetensors file, if there is one. The hub is asked only for a file that is not yet here."""
    return _file(model).read_bytes() if has_weights(model) else None


def weights_digest(model: ModelConfig) -> str | None:
    """The same for equal weights, wherever they lie."""
    if not has_weights(model):
        return None
    file = _file(model).resolve()
    return _digest(file, file.stat().st_mtime_ns, file.stat().st_size)


@cache
def _digest(file: Path, *version: int) -> str:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()[:12]
    except OSError as error:
        raise UserError(f"Cannot read the weights in {file}: {error.strerror}.") from error


def _file(model: ModelConfig) -> Path:
    name = model.timm_name
    if not isinstance(model.pretrained, str):
        assert name
        return _from_the_hub(name)
    place = Path(model.pretrained)
    by_name = [place / name / _FILE, place / f"{name}.safetensors"] if name else []
    for file in (place, *by_name, place / _FILE):
        if file.is_file():
            return file
    wanted = (name and _address(name)) or "the encoder's state_dict, saved with safetensors,"
    target = place if place.suffix == ".safetensors" else place / _FILE
    raise UserError(f"model.pretrained={model.pretrained} holds no weights. Put {wanted} at {target}")


def _from_the_hub(name: str) -> Path:
    if not (source := _source(name)):
        raise UserError(f"timm has no pretrained weights for {name}. Set model.pretrained to a folder, or to false.")
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(*source), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(*source))
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        raise UserError(
            f"Cannot download the weights of {name} ({type(error).__name__}). Get {_address(name)} on another "
            f"machine, put it at FOLDER/{_FILE}, and set model.pretrained=FOLDER."
        ) from error


def _source(name: str) -> tuple[str, str] | None:
    """The hub's repository and file. Where timm names a pickle, this is its safetensors twin."""
    known = description(name)
    file = known.hf_hub_filename or _FILE
    if not file.endswith(".safetensors"):
        file = f"open_clip_{_FILE}" if file.startswith("open_clip") else _FILE
    return (known.hf_hub_id, file) if known.hf_hub_id else None


def _address(name: str) -> str | None:
    return "https://huggingface.co/{}/resolve/main/{}".format(*source) if (source := _source(name)) else None
