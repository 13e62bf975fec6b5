"""Reading the files that users write, with errors that name the file, the line and the cause."""

import io
import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec import inspect

from eat.errors import BadInput
from eat.text import did_you_mean

T = TypeVar("T")
MAX_BYTES = 256 * 1024


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:  # A pipe or a device has no size to ask for.
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadInput(f"{path} is larger than the limit of {MAX_BYTES // 1024} KiB. Shorten it.")
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"{path} can't be read: {error.strerror}.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"{path}, line {line}: a NUL byte is not text. Remove it, or save the file as UTF-8.")
    return text


def read_instruction(path: Path) -> str:
    if not (text := read_text(path)).strip():
        raise BadInput(f"{path} is empty. Write in it what the agents should do, and the rules.")
    return text


def read_table(path: Path) -> Any:
    """A JSON or YAML file, by its suffix, or else a TOML file."""
    text = read_text(path)
    form = {".json": "JSON", ".yaml": "YAML", ".yml": "YAML"}.get(path.suffix.lower(), "TOML")
    if form != "TOML" and not text.strip():
        raise BadInput(f"{path} is empty.")
    try:
        if form == "JSON":
            return json.loads(text, object_pairs_hook=_unique, parse_constant=_no_number)
        return _load_yaml(text) if form == "YAML" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # With escapes, as the cause is often a character that looks like a space or a quote.
        lines = [text.split("\n")[int(n) - 1 :][:1] for n in re.findall(r"line (\d+),? column", str(error))[-1:]]
        shown = "".join(f"\n  | {line[0][:120].encode('ascii', 'backslashreplace').decode()}" for line in lines if line)
        raise BadInput(f"{path} is not {form}: {error}{shown}") from None


def _load_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            node = super().compose_mapping_node(anchor)
            _unique((str(key.value), None) for key, _ in node.value if key.value != "<<")
            return node

    try:
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        where = f" (at line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise ValueError(f"{error.problem}{where}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"`{word}` is no number. Give a finite one.")


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key `{key}` is given twice. Keep one.")
        table[key] = value
    return table


def spelling(word: object) -> str:
    """`Timeout-Sec` as `timeout_sec`."""
    return re.sub(r"[\s-]+", "_", str(word).strip().lower())


def tidy_keys(table: Any, path: Path) -> dict[str, Any]:
    try:
        return _unique((spelling(key), value) for key, value in convert(table, dict[Any, Any], path).items())
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def locate(path: Path, key: str, places: list[str] | None = None, place: str = "") -> str:
    """The file, with the key's line if that is certain. `place` is one of the key's `places`, which are in order."""
    text = read_text(path) if path.is_file() else ""
    spelled = r"[ _-]".join(map(re.escape, spelling(key).split("_")))
    uses = list(re.finditer(rf"""(?<![\w-]){spelled} *["']?\s*[=:\]]""", text, re.IGNORECASE))
    index = 0 if len(uses) == 1 else places.index(place) if places and place in places else None
    if index is None or len(uses) not in (1, len(places or ())):
        return str(path)
    line = text.count("\n", 0, uses[index].start()) + 1
    return f"{path}, line {line}"


def convert(table: Any, kind: type[T], path: Path | None = None) -> T:
    """Check `table` against a struct. From a file, `path`, its keys and fixed words may be in any letter case."""
    places: dict[str, list[str]] = {}
    if path:
        table = _tidy(table, inspect.type_info(kind), path, "", places)
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")
    place = at[1].removeprefix("$") if (at := re.search(r" - at `([^`]*)`$", message)) else ""
    if unknown := re.search(r"unknown field `(.*?)`", message):
        message += ". " + _advice(unknown[1], kind, place)
    if named := unknown or re.match(r"`(\w+)`", message):
        place = f"{place}.{named[1]}".lstrip(".")
    if path is None:
        raise BadInput(message)
    place = place if "missing required" in message else re.sub(r"(\[\d+\])+$", "", place)
    key = place.rpartition(".")[2]
    raise BadInput(f"{locate(path, key, places.get(key), place) if key else path}: {message}")


def _advice(key: str, kind: Any, place: str) -> str:
    """From the keys of the table at `place`."""
    top = info = inspect.type_info(kind)
    for name, index in re.findall(r"(\w+)|\[(.*?)\]", place):
        info = _member(info, [] if index.isdigit() else {})
        inner = getattr(info, "item_type", None) or getattr(info, "value_type", None)
        info = inner if index and inner else _fields(info).get(name, info)
    if place and key in _fields(top):
        return "It belongs at the top of the file, before any [table]."
    return did_you_mean(key, _fields(_member(info, {})))


def _fields(info: inspect.Type) -> dict[str, inspect.Type]:
    return {field.encode_name: field.type for field in info.fields} if isinstance(info, inspect.StructType) else {}


def _member(info: inspect.Type, value: object) -> inspect.Type:
    """Of a union, the type that `value` is meant as."""
    if isinstance(info, inspect.Metadata):
        return _member(info.type, value)
    if not isinstance(info, inspect.UnionType):
        return info
    shapes: dict[type, tuple[type, ...]] = {dict: (inspect.StructType, inspect.DictType), list: (inspect.ListType,)}
    wanted = shapes.get(type(value), (inspect.StrType, inspect.LiteralType))
    return next((each for member in info.types if isinstance(each := _member(member, value), wanted)), info)


def _tidy(value: Any, info: inspect.Type, path: Path, place: str, places: dict[str, list[str]]) -> Any:
    """Free text and the keys of a plain mapping stay as they are. Each key's place is added to `places`."""
    info = _member(info, value)
    if isinstance(value, dict) and (fields := _fields(info)):
        table = tidy_keys(value, path)
        for key, inner in table.items():
            places.setdefault(key, []).append(at := f"{place}.{key}".lstrip("."))
            table[key] = _tidy(inner, fields[key], path, at, places) if key in fields else inner
        return table
    if isinstance(value, list) and isinstance(info, inspect.ListType):
        items = (item.strip() if isinstance(item, str) else item for item in value)
        return [_tidy(item, info.item_type, path, f"{place}[{n}]", places) for n, item in enumerate(items)]
    if isinstance(value, str) and isinstance(info, inspect.LiteralType):
        return next((word for word in info.values if spelling(word) == spelling(value)), value)
    return (
        value.strip() if isinstance(value, str) and not isinstance(info, inspect.StrType | inspect.AnyType) else value
    )
