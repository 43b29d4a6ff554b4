"""Bedrock's Converse API and Strands Agents, and the tracers that wrap them."""

import asyncio
import copy
import json
import os
import tempfile
from pathlib import Path

import boto3
from export import MODEL_URL, Spans, main, save
from story import SYSTEM, TOOLS, TURNS, USER


def run_converse():
    client = boto3.client("bedrock-runtime", endpoint_url=MODEL_URL)
    request = {
        "modelId": "a.m",
        "system": [{"text": SYSTEM}],
        "messages": [{"role": "user", "content": [{"text": USER}]}],
    }
    log = []
    for _ in TURNS:
        response = client.converse(**request)
        del response["ResponseMetadata"]
        log.append({"request": copy.deepcopy(request), "response": response})
        message = response["output"]["message"]
        results = [{"toolResult": result_of(block["toolUse"])} for block in message["content"] if "toolUse" in block]
        request["messages"] += [message, {"role": "user", "content": results}]
    return log


def result_of(use):
    (tool,) = (tool for tool in TOOLS if tool.__name__ == use["name"])
    try:
        result = tool(**use["input"])
    except RuntimeError as error:
        return {"toolUseId": use["toolUseId"], "status": "error", "content": [{"text": str(error)}]}
    return {"toolUseId": use["toolUseId"], "content": [{"text" if isinstance(result, str) else "json": result}]}


def converse():
    save("bedrock.converse_log.jsonl", run_converse())


def make_agent(**options):
    from strands import Agent, tool
    from strands.models import BedrockModel

    model = BedrockModel(model_id="a.m", endpoint_url=MODEL_URL, streaming=False)
    return Agent(model, system_prompt=SYSTEM, tools=list(map(tool, TOOLS)), callback_handler=None, **options)


def run_agent(**options):
    agent = make_agent(**options)
    agent(USER)
    return agent


def streams():
    async def stream():
        return [json.loads(json.dumps(event, default=str)) async for event in make_agent().stream_async(USER)]

    events = asyncio.run(stream())
    save("strands.stream.jsonl", events)
    save("bedrock.converse_stream.jsonl", [event["event"] for event in events if "event" in event])


def strands():
    from strands.session import FileSessionManager

    spans = Spans()
    with tempfile.TemporaryDirectory() as folder:
        agent = run_agent(session_manager=FileSessionManager("chat-1", folder))
        stored = [json.loads(path.read_text()) for path in sorted(Path(folder).rglob("message_*.json"))]
    save("strands.messages.json", agent.messages)
    save("strands.session.jsonl", stored)
    save("strands.snapshot.json", agent.take_snapshot(preset="session").to_dict())
    spans.save_otlp("strands.otlp.json")


def strands_latest_conventions():
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    spans = Spans()
    run_agent()
    spans.save_otlp("strands.otlp_latest.json")


def openinference_strands():
    from openinference.instrumentation.strands_agents import StrandsAgentsToOpenInferenceProcessor

    spans = Spans(StrandsAgentsToOpenInferenceProcessor())
    run_agent()
    spans.save_otlp("openinference.strands.json")


def trace_converse(instrumentor, name):
    spans = Spans().instrument(instrumentor)
    with spans.provider.get_tracer("app").start_as_current_span("request"):
        run_converse()
    spans.save_otlp(name)


def openinference_converse():
    from openinference.instrumentation.bedrock import BedrockInstrumentor

    trace_converse(BedrockInstrumentor(), "openinference.bedrock.json")


def openllmetry_converse():
    from opentelemetry.instrumentation.bedrock import BedrockInstrumentor

    trace_converse(BedrockInstrumentor(), "openllmetry.bedrock.json")


main(
    converse,
    strands,
    streams,
    strands_latest_conventions,
    openinference_strands,
    openinference_converse,
    openllmetry_converse,
)
