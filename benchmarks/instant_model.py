"""A scripted model that costs next to nothing itself: it asks for one file after another, and then answers.

It runs as a process of its own. GET /tally answers what was sent to it since the last tally.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
import urllib.request
from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

FILE_BYTES = 2048
_WORDS = "rain river cloud ocean vapour glacier spring delta aquifer snow mist stream".split()  # noqa: SIM905


def task(turns: int) -> str:
    return f"Read {turns} files, one at a time."


def make_files(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, count + 1):
        words = " ".join(_WORDS[(number * place * place + place) % len(_WORDS)] for place in range(FILE_BYTES // 4))
        (folder / f"{number}.txt").write_text(f"This is file {number}. {words}"[:FILE_BYTES])


def _reply(body: bytes) -> tuple[str, bytes]:
    turns = int(re.search(rb"Read (\d+) files", body)[1])  # type: ignore[index]
    place = body.rfind(b"This is file ")
    number = int(body[place + 13 : body.index(b".", place)]) + 1 if place >= 0 else 1
    message: dict[str, Any] = {"role": "assistant", "content": "All read."}
    if is_fold := b"<summary>" in body[-1500:]:
        message["content"] = "<summary>The files so far are about water.</summary>"
    elif number <= turns:
        function = {"name": "read_file", "arguments": json.dumps({"path": f"{number}.txt"})}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 20, "total_tokens": len(body) // 4 + 20}
    choice = {"index": 0, "finish_reason": "tool_calls" if number <= turns and not is_fold else "stop"}
    answer = {"id": f"reply-{time.time_ns()}", "object": "chat.completion", "created": 0, "model": "scripted"}
    if b'"stream":true' not in body:
        whole = answer | {"choices": [choice | {"message": message}], "usage": usage}
        return "application/json", json.dumps(whole).encode()
    chunks = [answer | {"choices": [choice | {"delta": message}]}, answer | {"choices": [], "usage": usage}]
    return "text/event-stream", ("".join(f"data: {json.dumps(c)}\n\n" for c in chunks) + "data: [DONE]\n\n").encode()


def _tally(requests: list[tuple[float, bytes]]) -> dict[str, Any]:
    # A provider's cache sees the tools and then the messages, whatever their order in the request.
    prompts = (json.dumps([(parsed := json.loads(body)).get("tools"), parsed["messages"]]) for _, body in requests)
    turns = [at for at, body in requests if b"<summary>" not in body[-1500:]]  # a fold's note is no turn
    shared = total = 0
    for before, prompt in pairwise(prompts):
        shared += bisect(range(len(before)), False, key=lambda size: not prompt.startswith(before[: size + 1]))
        total += len(prompt)
    return {
        "requests": len(turns),
        "bytes": sum(len(body) for _, body in requests),
        "prefix_share": shared / max(total, 1),
        "times": turns,
    }


async def _serve(delay_sec: float) -> None:
    requests: list[tuple[float, bytes]] = []

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                if head.startswith(b"GET"):
                    kind, answer = "application/json", json.dumps(_tally(requests)).encode()
                    requests.clear()
                else:
                    body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))  # type: ignore[index]
                    requests.append((time.perf_counter(), body))
                    kind, answer = _reply(body)
                    if delay_sec:
                        await asyncio.sleep(delay_sec)
                head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(answer)}\r\n\r\n".encode()
                writer.write(head + answer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(talk, "127.0.0.1", 0, backlog=1024, limit=2**24)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def serving(delay_sec: float = 0) -> Iterator[str]:
    """The URL of a new server, which answers after that delay."""
    with subprocess.Popen([sys.executable, __file__, str(delay_sec)], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def tally(url: str) -> dict[str, Any]:
    with urllib.request.urlopen(f"{url}/tally") as response:
        return dict(json.load(response))


def environment(url: str) -> dict[str, str]:
    """The variables that make it Autonomy's brain, at a price, so that the ledger has work to do."""
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "benchmark-key",
        "AUTONOMY_MODEL": "scripted",
        "AUTONOMY_INPUT_USD_PER_MTOK": "0.01",
        "AUTONOMY_OUTPUT_USD_PER_MTOK": "0.01",
    }


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
