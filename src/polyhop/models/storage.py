"""The model file: a NumPy ``.npz`` archive of plain arrays, with a JSON header that describes them."""

from __future__ import annotations

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

import numpy as np

import polyhop
from polyhop.errors import InputError
from polyhop.files import atomic
from polyhop.types import Array, StrPath

if TYPE_CHECKING:
    from polyhop.models.base import NodeModel

FORMAT = "polyhop model"
VERSION = 2
MAX_BYTES = 1 << 33
"""The most that a file may declare, unpacked."""
ESTIMATORS = "AutoPolyGNN", "AutoPolyGNNRegressor", "PolyGNN", "PolyGNNRegressor"
MACHINE = "memory", "client", "device"
"""Settings that say where a model runs. They are not saved."""


def save(path: StrPath, model: NodeModel) -> None:
    """Write an estimator's settings and fitted state to `path`, whole or not at all."""
    if (estimator := type(model).__name__) not in ESTIMATORS:
        raise InputError(f"Only {', '.join(ESTIMATORS)} can be saved; this is a {estimator}.")
    arrays: dict[str, Any] = {}
    settings = {
        name: {"pairs": list(value.items())} if isinstance(value, Mapping) else value
        for name, value in model.get_params(deep=False).items()
        if name not in MACHINE
    }
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": estimator,
        "settings": _pack(settings, arrays),
        "reading": model.reading_,
        "state": _pack({name[:-1]: getattr(model, name) for name in _saved(type(model))}, arrays),
    }
    text = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, header=text, **arrays)


def load(path: StrPath) -> Any:
    """Read a model that ``model.save`` wrote. Nothing in the file is run or unpickled.

    The model predicts on any graph that is given to it. It holds neither the fitted graph nor
    ``transduction_``.
    """
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} is not a polyhop model. Give a file written by --save or model.save.")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                return _restore(archive, path)
        except InputError:
            raise
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(ValueError, TypeError, LookupError, AttributeError, MemoryError),
        ) as error:
            raise InputError(
                f"{path} is damaged or incomplete ({error}). Copy it again, or save the model again."
            ) from error


def _saved(kind: type[NodeModel]) -> list[str]:
    return [name for base in kind.__mro__[::-1] for name in vars(base).get("_saved", ())]


def _restore(archive: Any, path: StrPath) -> NodeModel:
    if (size := sum(member.file_size for member in archive.zip.infolist())) > MAX_BYTES:
        raise InputError(f"{path} unpacks to {size:,} bytes; a model may have at most {MAX_BYTES:,}.")
    header = json.loads(archive["header"].tobytes()) if "header" in archive else None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(f"{path} is not a polyhop model. Give a file written by --save or model.save.")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} is in model format {header['version']}, and this polyhop reads up to format {VERSION}. "
            "Upgrade polyhop."
        )
    if header["version"] == 1:
        from polyhop.models import format1

        model = format1.restore(header, archive, path)
    else:
        kind = getattr(polyhop, ESTIMATORS[ESTIMATORS.index(header["estimator"])])
        model = kind(**_unpack(header["settings"], dict[str, Any], archive))
        hints, model.reading_ = get_type_hints(kind), dict(header["reading"])
        for name in _saved(kind):
            setattr(model, name, _unpack(header["state"][name[:-1]], hints[name], archive))
    model._check_state()
    return model


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`. A record becomes an object of its fields."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, dict):
        return {name: _pack(item, arrays) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if not dataclasses.is_dataclass(value):
        raise InputError(f"A model file holds numbers and text, and cannot hold a {type(value).__name__}.")
    return {field.name: _pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}


def _unpack(value: Any, kind: Any, archive: Any) -> Any:
    """The `kind` that the code declares, never one that the file names, decides what is built."""
    origin, inner = get_origin(kind) or kind, get_args(kind)
    if origin is UnionType or type(None) in inner:
        return None if value is None else _unpack(value, inner[0], archive)
    if dataclasses.is_dataclass(origin):
        hints = get_type_hints(kind)
        return kind(**{name: _unpack(item, hints[name], archive) for name, item in value.items()})
    if origin is dict:
        return {name: _unpack(item, inner[1], archive) for name, item in value.items()}
    if origin is tuple:
        return tuple(_unpack(item, inner[0], archive) for item in value)
    match value:
        case list():
            value = [_unpack(item, Any, archive) for item in value]
        case {"float": str(text)}:
            value = float(text)
        case {"pairs": list(pairs)}:
            value = dict(_unpack(pairs, Any, archive))
        case {"objects": list(items)}:
            value = np.fromiter(_unpack(items, Any, archive), object, len(items))
        case {"array": str(name)}:
            value = archive[name]
    if kind is not Any and not isinstance(
        value, np.ndarray if kind == Array else (int, float) if kind is float else kind
    ):
        raise TypeError(f"found {type(value).__name__} in the place of another type")
    return value
