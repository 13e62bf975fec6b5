"""The computer tool: how it is declared to each model, and what its calls mean on the screen."""

import re
from typing import Annotated, Any, Literal

import msgspec

from eat.llms.model import Block, Tool
from eat.steps.actions import Point

Version = Literal["computer_toolset_20260801", "computer_20251124", "computer_20250124", "function"]
VERSIONS: dict[str, Version] = {
    r"claude-(3|(opus|sonnet|haiku)-4(-[01]\b|-\d{8}|$)|(sonnet|haiku)-4-5)": "computer_20250124",
    r"claude-(opus|sonnet)-4-": "computer_20251124",
    r"claude-": "computer_toolset_20260801",
    r"": "function",
}
"""The first pattern that a model's name begins with counts."""
CLICKS = ("left_click", "right_click", "middle_click", "double_click", "triple_click")
OTHERS = ("mouse_move", "left_click_drag", "left_mouse_down", "left_mouse_up", "scroll", "type", "key", "hold_key")
LOOKS = ("screenshot", "zoom", "cursor_position")
DESCRIPTION = (
    "Use the mouse and the keyboard on a screen of {} by {} pixels. Clicks, mouse_move and scroll take `coordinate`; "
    "left_click_drag also `start_coordinate`; type and key take `text` (a key as Return or ctrl+s); wait and hold_key "
    "`duration` in seconds; zoom `region` as [x0, y0, x1, y1]."
)


class Call(msgspec.Struct):
    action: str
    coordinate: Point | None = None
    start_coordinate: Point | None = None
    text: str = ""
    repeat: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1
    duration: Annotated[float, msgspec.Meta(ge=0, le=300)] = 1
    scroll_direction: Literal["up", "down", "left", "right"] = "down"
    scroll_amount: int = 3
    region: tuple[int, int, int, int] | None = None


def version_for(model: str) -> Version:
    return next(version for pattern, version in VERSIONS.items() if re.match(pattern, model))


def declare(version: Version, size: tuple[int, int]) -> Tool:
    if version == "computer_toolset_20260801":
        return {"type": version}
    if version != "function":
        return {"type": version, "name": "computer", "display_width_px": size[0], "display_height_px": size[1]}
    numbers, number, text = {"type": "array", "items": {"type": "integer"}}, {"type": "number"}, {"type": "string"}
    properties = {
        "action": {**text, "enum": [*CLICKS, *OTHERS, *LOOKS, "wait"]},
        "scroll_direction": {**text, "enum": ["up", "down", "left", "right"]},
        "coordinate": numbers,
        "start_coordinate": numbers,
        "region": numbers,
        "text": text,
        "duration": number,
        "scroll_amount": {"type": "integer"},
    }
    schema = {"type": "object", "properties": properties, "required": ["action"]}
    return {"name": "computer", "description": DESCRIPTION.format(*size), "input_schema": schema}


def read_call(block: Block) -> Call:
    """In the toolset each action is a tool of its own. Raises ValueError."""
    fields = block["input"] if block["name"] == "computer" else {**block["input"], "action": block["name"]}
    try:
        return msgspec.convert({name: value for name, value in fields.items() if value is not None}, Call, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def actions_for(call: Call, cursor: Point, scale: float) -> list[dict[str, Any]]:
    """`scale` turns the model's pixels into the screen's. Raises ValueError."""
    start, point = ([round(at * scale) for at in given or cursor] for given in (call.start_coordinate, call.coordinate))
    match call.action:
        case "type" | "key" | "hold_key" if not call.text:
            raise ValueError(f"{call.action} needs `text`")
        case "zoom" if not call.region or call.region[0] >= call.region[2] or call.region[1] >= call.region[3]:
            raise ValueError("zoom needs a `region`: left, top, right, bottom")
        case "type":
            return [{"keyboard": {"text": call.text}}]
        case "key":
            return [{"keyboard": {"keys": chord}} for chord in call.text.split() or [" "]] * call.repeat
        case "wait" | "hold_key":
            action: dict[str, Any] = {"action": "wait", "time": call.duration}
        case look if look in LOOKS:
            return [{"action": "screenshot"}]
        case "mouse_move":
            action = {"mouse": {"move": point}}
        case "left_click_drag":
            action = {"mouse": {"left_click_drag": [start, point]}}
        case "left_mouse_down" | "left_mouse_up":
            action = {"mouse": {"move": point, "buttons": {call.action.replace("mouse_", ""): True}}}
        case "scroll":
            axis = "scroll" if call.scroll_direction in ("up", "down") else "scroll_right"
            sign = 1 if call.scroll_direction in ("down", "right") else -1
            action = {"mouse": {"move": point, axis: sign * call.scroll_amount}}
        case click if click in CLICKS:
            action = {"mouse": {click: point}}
        case _:
            raise ValueError(f"there is no action `{call.action}`")
    if call.text:
        return [{"keyboard": {"keys_down": call.text}}, action, {"keyboard": {"keys_up": call.text}}]
    return [action]
