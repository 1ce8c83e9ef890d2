import uuid

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.runtimes.harness import STORE, measure, read_file

with SqliteSaver.from_conn_string(str(STORE / "checkpoints.sqlite")) as saver:
    agent = create_agent(ChatOpenAI(model="scripted", max_retries=0), [read_file], checkpointer=saver)

    def run_mission(text: str) -> str:
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10_000}
        state = agent.invoke({"messages": [{"role": "user", "content": text}]}, config, durability="sync")
        return str(state["messages"][-1].content)

    measure(run_mission)
