"""An MCP server and an A2A agent on loopback, built on the official SDKs."""

import asyncio
import socket
import threading

import uvicorn

from tests.support.loopback import eventually


class AsgiServer:
    """`fault` makes the requests whose body holds some bytes fail: with a status, or by "drop"."""

    def __init__(self, port=0):
        self._listener = socket.create_server(("127.0.0.1", port))
        self.host = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"http://{self.host}"
        self.bodies, self.headers, self.calls = [], [], []
        self.fault = None
        self.released = threading.Event()

    def start(self, app):
        async def watched(scope, receive, send):
            if scope["type"] != "http":
                return await app(scope, receive, send)
            parts = [await receive()]
            while parts[-1].get("more_body"):
                parts.append(await receive())
            body = b"".join(part.get("body", b"") for part in parts)
            self.bodies.append(body)
            self.headers.append({name.decode(): value.decode() for name, value in scope["headers"]})
            if self.fault and self.fault[0] in body:
                return await self._fail(self.fault[1], send)

            async def replay():
                return parts.pop(0) if parts else await receive()

            await app(scope, replay, send)

        config = uvicorn.Config(watched, log_config=None, log_level="critical", timeout_graceful_shutdown=0.1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started, every=0.002)

    async def _fail(self, how, send):
        if how == "drop":
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()
            return
        await send({"type": "http.response.start", "status": how})
        await send({"type": "http.response.body", "body": b"Something is wrong."})

    async def hang(self):
        while not self.released.is_set():
            await asyncio.sleep(0.02)

    def close(self):
        self.released.set()
        self._server.should_exit = True

    def die(self):
        self.close()
        self._thread.join()


class McpServer(AsgiServer):
    def __init__(self, port=0, **options):
        from mcp.server.mcpserver import MCPServer
        from mcp.server.mcpserver.exceptions import ToolError

        super().__init__(port)
        self.mcp = MCPServer("tickets", log_level="CRITICAL")

        @self.mcp.tool()
        def list_tickets(status: str = "open", limit: int = 10) -> str:
            """List the tickets."""
            self.calls.append(("list_tickets", status))
            return "T-1: The export is slow\nT-2: Login fails on Safari"

        @self.mcp.tool()
        def close_ticket(name: str, title: str = "") -> str:
            """Close a ticket."""
            self.calls.append(("close_ticket", name, title))
            if name == "missing":
                raise ToolError("There is no such ticket.")
            return f"Closed {name}."

        @self.mcp.tool()
        async def rebuild() -> str:
            """Takes for ever."""
            self.calls.append(("rebuild",))
            await self.hang()
            return "Rebuilt."

        self.start(self.mcp.streamable_http_app(**options))
        self.url += "/mcp"


class Agent(AsgiServer):
    """What it does depends on the message: "hang", "fail", "task", "ask", or else a plain answer."""

    def __init__(self, binding="JSONRPC", advertised=None):
        from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part
        from a2a.server.agent_execution import AgentExecutor
        from a2a.server.request_handlers import DefaultRequestHandler
        from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
        from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
        from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
        from a2a.utils.errors import InvalidParamsError
        from starlette.applications import Starlette

        super().__init__()
        server = self

        class Executor(AgentExecutor):
            async def execute(self, context, event_queue):
                text = context.get_user_input()
                server.calls.append((context.message.message_id, text))
                if text == "hang":
                    await server.hang()
                if text == "refuse":
                    raise InvalidParamsError("That is not a language.")
                if text not in ("task", "fail", "ask"):
                    await event_queue.enqueue_event(new_text_message(f"Translated: {text}"))
                    return
                await event_queue.enqueue_event(new_task_from_user_message(context.message))
                task = TaskUpdater(event_queue, context.task_id, context.context_id)
                if text == "task":
                    await task.add_artifact([new_text_part("Bonjour"), new_data_part({"language": "fr"})])
                    await task.complete()
                else:
                    end = task.failed if text == "fail" else task.requires_input
                    await end(task.new_agent_message([new_text_part("Which language?")]))

            async def cancel(self, context, event_queue):
                server.released.set()

        place = AgentInterface(url=advertised or self.url, protocol_binding=binding, protocol_version="1.0")
        card = AgentCard(
            name="Translator",
            description="Translates.",
            version="1",
            supported_interfaces=[place],
            capabilities=AgentCapabilities(),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[AgentSkill(id="t", name="translate", description="Translates.", tags=["text"])],
        )
        handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
        routes = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
        self.start(Starlette(routes=[*create_agent_card_routes(card), *routes]))
