"""`mcp-terminus`: a model calls the tools of MCP servers, of which the terminal is one."""

import asyncio
import shlex
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eat.agents.base_agent import AgentResult, BaseAgent
from eat.agents.replies import shorten
from eat.agents.terminus_2 import LONGEST_WAIT_SEC, Count
from eat.llms.connect import connect, take_warning
from eat.llms.model import Block, Message, Tool, image_block, text_block, tool_result
from eat.terminal.tmux_session import TmuxSession

if TYPE_CHECKING:
    from mcp import Client
    from mcp.server import MCPServer

SYSTEM = "You work in a Linux terminal, through your tools. When the task is done, say so and call no tool."


def terminal_server(session: TmuxSession) -> "MCPServer":
    from mcp.server import MCPServer

    server = MCPServer("terminal", log_level="CRITICAL")

    @server.tool(structured_output=False)
    def keystrokes(keystrokes: str, append_enter: bool = False, wait_time_sec: float = 1) -> str:
        """Type text, or one key by its name in tmux (C-c, Escape, Up). Waits up to 60 s, and returns new output."""
        session.mark(keystrokes[:200])
        keys = [keystrokes, "Enter"] if append_enter else [keystrokes]
        session.send_keys(keys, min_timeout_sec=min(wait_time_sec, LONGEST_WAIT_SEC))
        session.start()  # It may have typed `exit`.
        return session.get_incremental_output()

    @server.tool(name="capture-pane", structured_output=False)
    def capture_pane(wait_before_capture_sec: float = 0) -> str:
        """Wait up to 60 s, and return what the terminal shows."""
        session.send_keys([], min_timeout_sec=min(wait_before_capture_sec, LONGEST_WAIT_SEC))
        return session.capture_pane().rstrip()

    return server


class MCPTerminus(BaseAgent):
    def __init__(self, max_episodes: Count = 50, mcp_servers: str | list[str] | None = None, **kwargs: Any) -> None:
        """Each of `mcp_servers` is a URL, or a command that serves MCP on its standard input."""
        super().__init__(**kwargs)
        self._max_episodes = max_episodes
        self._servers = [mcp_servers] if isinstance(mcp_servers, str) else mcp_servers or []

    @staticmethod
    def name() -> str:
        return "mcp-terminus"

    def perform_task(self, instruction: str, session: TmuxSession, logging_dir: Path | None = None) -> AgentResult:
        return asyncio.run(self._connected(instruction, session))

    async def _connected(self, instruction: str, session: TmuxSession) -> AgentResult:
        from mcp import Client, StdioServerParameters

        servers: list[Any] = [terminal_server(session)]
        for server in self._servers:
            program, *arguments = shlex.split(server)
            is_url = program.startswith(("http://", "https://"))
            servers.append(program if is_url else StdioServerParameters(command=program, args=arguments))
        async with AsyncExitStack() as stack:
            tools, clients = [], {}
            for server in servers:
                client = await stack.enter_async_context(Client(server))
                for tool in await tools_of(client):
                    if tool["name"] in clients:
                        raise ValueError(f"Two MCP servers have a tool called `{tool['name']}`. Rename one.")
                    clients[tool["name"]] = client
                    tools.append(tool)
            return await self._converse(instruction, tools, clients)

    async def _converse(self, instruction: str, tools: list[Tool], clients: dict[str, "Client"]) -> AgentResult:
        model, report = connect(), f"It used all of its {self._max_episodes} steps."
        messages: list[Message] = [{"role": "user", "content": instruction}]
        for _ in range(self._max_episodes):
            reply = (await asyncio.to_thread(model.reply, messages, system=SYSTEM, tools=tools)).whole()
            if not reply.tool_calls:
                report = reply.text
                break
            results = [await _use(clients.get(call["name"]), call) for call in reply.tool_calls]
            results += [text_block(warning)] if (warning := take_warning()) else []
            messages += [reply.message, {"role": "user", "content": results}]
        return AgentResult(model.input_tokens, model.output_tokens, report=report)


async def tools_of(client: "Client") -> list[Tool]:
    pages = [await client.list_tools()]
    while pages[-1].next_cursor:
        pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
    return [
        {"name": tool.name, "description": tool.description or "", "input_schema": tool.input_schema}
        for page in pages
        for tool in page.tools
    ]


async def _use(client: "Client | None", call: Block) -> Block:
    from mcp import MCPError

    if client is None:
        return tool_result(call, [text_block(f"There is no tool called `{call['name']}`.")], is_error=True)
    try:
        result = await client.call_tool(call["name"], call["input"])
    except MCPError as error:
        return tool_result(call, [text_block(str(error))], is_error=True)
    text = "\n".join(part.text for part in result.content if part.type == "text")
    images = [image_block(part.mime_type, part.data) for part in result.content if part.type == "image"]
    return tool_result(call, [text_block(shorten(text).strip() or "(no text)"), *images], is_error=result.is_error)
