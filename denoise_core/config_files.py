"""Reading a config file and the `--config.KEY=VALUE` flags that change it."""

import ast
import dataclasses
import difflib
import runpy
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from denoise_core.config import Config, fields, flatten, require
from denoise_core.errors import InputError


def read_config(path: str) -> Config:
    """Runs a config file, which defines `config`."""
    require(Path(path).is_file(), f"there is no config file {path}")
    try:
        config = runpy.run_path(path).get("config")
    except (TypeError, AttributeError, NameError, ImportError, SyntaxError) as error:
        raise InputError(f"{path}: {error}") from error
    if not isinstance(config, Config):
        raise InputError(f"{path} must define `config`, a Config")
    return config


def replace(config: Config, changes: Mapping[str, Any]) -> Config:
    """A copy of `config` with new values under dotted keys."""
    for key, value in changes.items():
        known = flatten(config)
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise InputError(f"there is no config key {key}{hint}")
        config = _replace(config, key.split("."), value)
    return config


def apply_flags(config: Config, flags: Sequence[str]) -> Config:
    """Applies `--config.KEY=VALUE` or `--config.KEY VALUE` flags, then checks the whole config."""
    words = iter(flags)
    for flag in words:
        require(flag.startswith("--config."), f"unknown argument {flag}")
        key, equals, text = flag.removeprefix("--config.").partition("=")
        text = text if equals else next(words, "")
        is_text = isinstance(flatten(config).get(key), str)
        config = replace(config, {key: text if is_text else _literal(text)})
    config = _typed(config, "")
    config.check()
    return config


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def _replace(node: Any, path: Sequence[str], value: Any) -> Any:
    name, *rest = path
    return dataclasses.replace(
        node, **{name: _replace(getattr(node, name), rest, value) if rest else value}
    )


def _typed(node: Any, prefix: str) -> Any:
    """`node` with every value converted to its field's type."""
    hints = {field.name: field.type for field in dataclasses.fields(node)}
    changes = {}
    for name, value in fields(node).items():
        if dataclasses.is_dataclass(value):
            changes[name] = _typed(value, f"{prefix}{name}.")
            continue
        changes[name] = _convert(value, hints[name])
        wanted = getattr(hints[name], "__name__", "")
        if typing.get_origin(hints[name]):
            wanted = str(hints[name]).replace("typing.Literal", "one of ")
        require(changes[name] is not None, f"{prefix}{name} must be {wanted}, not {value!r}")
    return dataclasses.replace(node, **changes)


def _convert(value: Any, hint: Any) -> Any:
    """`value` as the type `hint`, or None if it is not one."""
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return next((option for option in options if option == value), None)
    if origin in (types.UnionType, typing.Union):
        return next((v for v in (_convert(value, o) for o in options) if v is not None), None)
    if origin is tuple:
        items = value if isinstance(value, tuple | list) else [value]
        items = tuple(_convert(item, options[0]) for item in items)
        return (
            items if None not in items and (... in options or len(items) == len(options)) else None
        )
    if type(value) in (int, float) and (hint is float or (hint is int and value % 1 == 0)):
        return hint(value)
    return value if type(value) is hint else None
