"""The model file: a NumPy ``.npz`` archive of plain arrays, with a JSON header that describes them."""

from __future__ import annotations

import dataclasses
import importlib
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from polyhop.errors import InputError
from polyhop.features import Encoder
from polyhop.features.columns import Columns
from polyhop.features.scaling import Standardizer, Words
from polyhop.files import atomic
from polyhop.models.calibration import Calibration
from polyhop.models.ridge import Linear
from polyhop.models.scores import Estimate
from polyhop.types import Array, StrPath

if TYPE_CHECKING:
    from polyhop.models.base import NodeClassifier

T = TypeVar("T", bound=type)

FORMAT = "polyhop model"
VERSION = 1
MAX_BYTES = 1 << 33
"""The most that a file may declare, unpacked."""
ESTIMATORS = {"PolyGNN": "polyhop.models.linear", "AutoPolyGNN": "polyhop.models.auto"}

_records: dict[str, type] = {
    record.__name__: record
    for record in (Calibration, Columns, Encoder, Estimate, Linear, Standardizer, Words)
}


def storable(record: T) -> T:
    """Let a dataclass appear in model files. Its name and the names of its fields become part of the format.

    Fields may hold None, numbers, text, arrays, other storable records, and lists, tuples and dicts of those.
    """
    if _records.setdefault(record.__name__, record).__module__ != record.__module__:
        raise TypeError(f"Two storable records are named {record.__name__}.")
    return record


def save(path: StrPath, estimator: str, settings: dict[str, Any], state: dict[str, Any]) -> None:
    """Write an estimator's settings and fitted state to `path`, whole or not at all."""
    if estimator not in ESTIMATORS:
        raise InputError(f"Only {' and '.join(ESTIMATORS)} can be saved; this is a {estimator}.")
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": estimator,
        "settings": {name: _pack(value, arrays) for name, value in settings.items()},
        "state": {name: _pack(value, arrays) for name, value in state.items()},
    }
    text = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


def load(path: StrPath) -> NodeClassifier:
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


def _restore(archive: Any, path: StrPath) -> NodeClassifier:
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
    kind = getattr(importlib.import_module(ESTIMATORS[header["estimator"]]), header["estimator"])
    model: NodeClassifier = kind(**{name: _unpack(v, archive) for name, v in header["settings"].items()})
    for name in model._saved:
        setattr(model, name, _unpack(header["state"][name], archive))
    model._check_state()
    return model


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [_pack(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if not dataclasses.is_dataclass(value) or _records.get(type(value).__name__) is not type(value):
        raise InputError(f"A model file holds numbers and text, and cannot hold a {type(value).__name__}.")
    fields = {f.name: _pack(getattr(value, f.name), arrays) for f in dataclasses.fields(value) if f.init}
    return {"record": type(value).__name__, "fields": fields}


def _unpack(value: Any, archive: Any) -> Any:
    match value:
        case list():
            return [_unpack(item, archive) for item in value]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(_unpack(items, archive))
        case {"dict": list(pairs)}:
            return dict(_unpack(pairs, archive))
        case {"objects": list(items)}:
            return np.fromiter(_unpack(items, archive), object, len(items))
        case {"array": str(name)}:
            return archive[name]
        case {"record": str(name), "fields": dict(fields)}:
            return _records[name](**{field: _unpack(item, archive) for field, item in fields.items()})
        case dict():
            raise ValueError(f"unknown entry {list(value)}")
    return value
