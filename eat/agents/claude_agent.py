"""`ClaudeAgent`: computer use. A model looks at screenshots, and answers with the mouse and the keyboard."""

import base64
import io
import math
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from eat.agents.computer import Call, Version, actions_for, declare, read_call, version_for
from eat.agents.step_agent import StepAgent
from eat.llms.connect import connect, take_warning
from eat.llms.model import Block, Message, image_block, text_block, tool_result
from eat.steps.actions import Point
from eat.steps.timing import timed

if TYPE_CHECKING:
    from PIL.Image import Image

SYSTEM = (
    "You do a task on a Linux screen with the computer tool. Nobody will answer questions. You get a screenshot after "
    "each turn; check in it that your actions worked. When the task is done, say so and call no tool."
)
LONGEST_SIDE, MOST_PIXELS = 1366, 1_100_000
"""A service shrinks a larger picture unasked, and the model's coordinates would then be off."""
SKIPPED = "Not executed: an earlier call of this turn was invalid."


class ClaudeAgent(StepAgent):
    def __init__(
        self, computer_tool: Version | None = None, max_images: Annotated[int, Meta(ge=2)] = 80, **kwargs: Any
    ) -> None:
        """Past `max_images` the older half is dropped at once, since each drop loses the prompt cache."""
        super().__init__(**kwargs)
        self._model, self._max_images = connect(), max_images
        self._version = computer_tool or version_for(self._model.settings.name)
        self._messages: list[Message] = []
        self._pending: list[tuple[Block, Call | str]] = []
        """The latest turn's calls, each with its meaning or else with what is wrong."""

    def init(self, task_description: str, display_resolution: tuple[int, int], save_path: str) -> None:
        super().init(task_description, display_resolution, save_path)
        width, height = display_resolution
        self._scale = max(1, max(width, height) / LONGEST_SIDE, math.sqrt(width * height / MOST_PIXELS))
        self._size = round(width / self._scale), round(height / self._scale)
        self._cursor: Point = self._size[0] // 2, self._size[1] // 2

    def step(self, obs: dict[str, Any], action_outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
        content, construction_ms = timed(partial(self._news, obs, action_outputs))
        self._messages.append({"role": "user", "content": content})
        self._drop_images()
        tools = [declare(self._version, self._size)]
        reply, call_ms = timed(partial(self._model.reply, self._messages, system=SYSTEM, tools=tools))
        self._messages.append(reply.whole().message)
        groups, parse_ms = timed(partial(self._plan, reply.tool_calls))
        self.done, self.report = not reply.tool_calls, reply.text
        self.last_step_timing = {
            "message_construction_ms": construction_ms,
            "llm_call_ms": call_ms,
            "response_parsing_ms": parse_ms,
        }
        return groups

    def _plan(self, blocks: list[Block]) -> list[dict[str, Any]]:
        groups: list[dict[str, Any]] = []
        self._pending = []
        for place, block in enumerate(blocks):
            if len(groups) < place:
                self._pending.append((block, SKIPPED))
                continue
            try:
                call = read_call(block)
                groups.append({"tool_id": block["id"], "actions": actions_for(call, self._cursor, self._scale)})
            except ValueError as error:
                self._pending.append((block, f"Invalid call: {error}."))
            else:
                call.coordinate = self._cursor = call.coordinate or self._cursor
                self._pending.append((block, call))
        return groups

    def _news(self, obs: dict[str, Any], outputs: list[dict[str, Any]]) -> list[Block]:
        content = [] if self._messages else [text_block(self.task_description)]
        remaining = iter(outputs)
        for block, call in self._pending:
            if isinstance(call, str):
                content.append(tool_result(block, [text_block(call)], is_error=True))
            else:
                output = next(remaining)
                content.append(tool_result(block, [self._result(call, output)], is_error=output["action"] == "error"))
        last = self._pending[-1][1] if self._pending else None
        if not (isinstance(last, Call) and last.action in ("screenshot", "zoom")):
            content.append(self._picture(obs))
        return [*content, text_block(warning)] if (warning := take_warning()) else content

    def _result(self, call: Call, output: dict[str, Any]) -> Block:
        if call.action == "cursor_position":
            return text_block("X={:g}, Y={:g}".format(*call.coordinate or ()))
        if output["action"] == "screenshot":
            return self._picture(output["obs"], call.region if call.action == "zoom" else None)
        return text_block(output["output"])

    def _picture(self, obs: dict[str, Any], region: tuple[int, int, int, int] | None = None) -> Block:
        from PIL import Image as images
        from PIL import ImageOps

        image: Image = obs["screen"].get("image") or images.open(obs["screen"]["path"])
        if region:
            limits = (*image.size, *image.size)
            left, top, right, bottom = (
                min(max(a * self._scale, 0), b - 1) for a, b in zip(region, limits, strict=True)
            )
            image = ImageOps.pad(image.crop((left, top, right + 1, bottom + 1)), self._size)
        image.resize(self._size, images.Resampling.LANCZOS).save(png := io.BytesIO(), "PNG")
        return image_block("image/png", base64.b64encode(png.getvalue()).decode())

    def _drop_images(self) -> None:
        outer = [block for message in self._messages for block in message["content"]]
        blocks = [each for block in outer for each in (block["content"] if "tool_use_id" in block else [block])]
        pictures = [block for block in blocks if block["type"] == "image"]
        for block in pictures[: -(self._max_images // 2)] if len(pictures) > self._max_images else ():
            block.clear()
            block.update(text_block("(an earlier screenshot)"))
