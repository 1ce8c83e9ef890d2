import json
from typing import Any

from dbos import DBOS
from openai import OpenAI

from benchmarks.runtimes.harness import STORE, measure, read_file

PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [
    {"type": "function", "function": {"name": "read_file", "description": "Read a file.", "parameters": PARAMETERS}}
]

DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{STORE}/dbos.sqlite", "log_level": "ERROR"})
client = OpenAI(max_retries=0)
read_step = DBOS.step()(read_file)


@DBOS.step()
def ask(messages: list[Any]) -> dict[str, Any]:
    completion = client.chat.completions.create(model="scripted", messages=messages, tools=TOOLS)
    return completion.choices[0].message.model_dump(exclude_none=True)


@DBOS.workflow()
def run_mission(text: str) -> str:
    messages = [{"role": "user", "content": text}]
    while "tool_calls" in (reply := ask(messages)):
        messages.append(reply)
        for call in reply["tool_calls"]:
            content = read_step(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return str(reply["content"])


DBOS.launch()
measure(run_mission)
DBOS.destroy()
