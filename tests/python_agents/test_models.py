"""What `connect()` sends to each of OpenAI's formats, and the tools that it is given from MCP."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest
from mcp import types

from eat.agents.mcp_terminus import tools_of
from eat.llms.connect import SETTINGS, connect
from eat.llms.model import ModelSettings, image_block, text_block, tool_result
from tests.support.model_server import GPT, Reply, say, use

TOOL = {"name": "look", "input_schema": {"type": "object"}}
GO = {"role": "user", "content": "Go"}


@pytest.fixture
def model(server, monkeypatch):
    def model(name, **settings):
        server.prices[name] = (1, 1, 1)
        given = {
            **server.other_env,
            SETTINGS: msgspec.json.encode(ModelSettings("openai", name, 9, **settings)).decode(),
        }
        for variable, value in given.items():
            monkeypatch.setenv(variable, value)
        return connect()

    return model


@pytest.mark.parametrize("name", [GPT, "house"])
def test_a_tool_is_called_and_its_picture_shown_in_the_format_that_the_model_takes(server, model, name):
    server.script = lambda request: (
        say("Seen.") if request.results else Reply([*say("Looking.").content, *use("look", {"at": 1}).content])
    )
    seer = model(name)
    first = seer.reply([GO], system="Rules", tools=[TOOL])
    [call] = first.tool_calls
    assert (first.text, call["name"], call["input"]) == ("Looking.", "look", {"at": 1})
    shown = tool_result(call, [text_block("A cat"), image_block("image/png", "AAAA")])
    second = seer.reply([GO, first.message, {"role": "user", "content": [shown]}], system="Rules", tools=[TOOL])
    sent = server.requests[-1]
    assert (second.text, sent.system.strip(), sent.tools, sent.turn) == ("Seen.", "Rules", ["look"], 1)
    assert "A cat" in sent.results[0] and "data:image/png;base64,AAAA" in str(sent.original)
    assert seer.output_tokens == 100


def test_encrypted_reasoning_goes_back_and_options_take_the_names_of_responses(server, model):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "A" * 20}
    server.script = lambda request: Reply([thought, *say("Long").content], output_tokens=999)
    thinker = model(GPT, fields={"reasoning_effort": "high", "max_tokens": 300})
    reply = thinker.reply([GO], tools=[TOOL])
    thinker.reply([GO, reply.message, GO], tools=[TOOL])
    sent = server.requests[-1].original
    assert reply.is_cut and (sent["input"][1], sent["reasoning"], sent["store"]) == (thought, {"effort": "high"}, False)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [(GPT, "reasoning_effort", "none"), ("house", "chat_template_kwargs", {"enable_thinking": False})],
)
def test_thinking_is_turned_off_in_each_servers_own_way(server, model, name, field, value):
    assert model(name, disable_thinking=True).call("Go") == "Done."
    assert server.requests[0].original[field] == value


def test_every_page_of_an_mcp_servers_tools_is_read():
    async def list_tools(cursor=None):
        tool = types.Tool(name=cursor or "first", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool], next_cursor=None if cursor else "second")

    tools = asyncio.run(tools_of(SimpleNamespace(list_tools=list_tools)))
    assert [tool["name"] for tool in tools] == ["first", "second"]
