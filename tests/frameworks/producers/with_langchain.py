"""LangChain and LangGraph, and the tracers that wrap them."""

import asyncio
import json

from export import MODEL_URL, Spans, main, save
from langchain.agents import create_agent
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_openai_messages, messages_to_dict
from langchain_core.tools import ToolException, tool
from langchain_core.tracers.context import collect_runs
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from story import SYSTEM, USER, charge, find_booking


@tool
def check_card(card: str) -> str:
    """Check."""
    raise ToolException("bank is down")


check_card.handle_tool_error = True
START = {"messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": USER}]}
THREAD = {"configurable": {"thread_id": "chat-1"}}


def agent(**options):
    model = ChatOpenAI(model="m", base_url=MODEL_URL, **options)
    return create_agent(model, [find_booking, check_card, charge], checkpointer=InMemorySaver())


def state():
    graph = agent()
    result = graph.invoke(START, THREAD)
    save("langchain.messages_to_dict.json", messages_to_dict(result["messages"]))
    save("langchain.openai_messages.json", convert_to_openai_messages(result["messages"]))
    save("langgraph.dumpd.json", dumpd(result))
    save("langgraph.get_state.json", graph.get_state(THREAD)._asdict())
    save("langgraph.get_state_history.json", [state._asdict() for state in graph.get_state_history(THREAD)])
    result = agent(use_responses_api=True).invoke(START, THREAD)
    save("langchain.responses_api.json", messages_to_dict(result["messages"]))
    result = agent(output_version="v1").invoke(START, THREAD)
    save("langchain.content_blocks.json", messages_to_dict(result["messages"]))


def streams():
    for mode in ["values", "updates", "messages"]:
        save(f"langgraph.stream_{mode}.jsonl", agent().stream(START, THREAD, stream_mode=mode))
    both = ["values", "updates"]
    save("langgraph.stream_two_modes.jsonl", agent().stream(START, THREAD, stream_mode=both))
    save("langgraph.stream_v2.jsonl", agent().stream(START, THREAD, stream_mode="updates", version="v2"))

    async def events():
        return [event async for event in agent().astream_events(START, THREAD)]

    save("langgraph.astream_events.jsonl", asyncio.run(events()))


def langsmith():
    with collect_runs() as collected:
        agent().invoke(START, THREAD)

    def dump(run):
        fields = json.loads(json.dumps(run.model_dump(exclude={"child_runs"}), default=dumped_or_text))
        fields["extra"].pop("runtime", None)
        return fields

    def dumped_or_text(value):
        return value.model_dump() if hasattr(value, "model_dump") else str(value)

    def tree(run):
        return {**dump(run), "child_runs": [tree(child) for child in run.child_runs]}

    def flat(run):
        return [dump(run), *(found for child in run.child_runs for found in flat(child))]

    save("langsmith.runs.jsonl", [found for run in collected.traced_runs for found in flat(run)])
    save("langsmith.tree.json", [tree(run) for run in collected.traced_runs])


def langfuse():
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans = Spans()
    keys = {"public_key": "dummy", "secret_key": "dummy", "base_url": MODEL_URL}
    Langfuse(**keys, tracer_provider=spans.provider, span_exporter=InMemorySpanExporter())
    agent().invoke(START, {**THREAD, "callbacks": [CallbackHandler(public_key="dummy")]})
    spans.save_otlp("langfuse.langchain.json")


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    spans = Spans().instrument(LangChainInstrumentor())
    agent().invoke(START, THREAD)
    spans.save_otlp("openinference.langchain.json")


def openllmetry():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    spans = Spans().instrument(LangchainInstrumentor())
    agent().invoke(START, THREAD)
    spans.save_otlp("openllmetry.langchain.json")


main(state, streams, langsmith, langfuse, openinference, openllmetry)
