"""OpenAI's own client and its Agents SDK, and the tracers that wrap them."""

import asyncio
import json

import agents
from export import MODEL_URL, Spans, main, save
from openai import AsyncOpenAI, OpenAI
from story import SYSTEM, TOOLS, TURNS, USER

START = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": USER}]


class Collector(agents.TracingProcessor):
    def __init__(self):
        self.exported = []

    def on_trace_start(self, trace):
        self.exported.append(trace.export())

    def on_span_end(self, span):
        self.exported.append(span.export())

    def ignore(self, *_):
        pass

    on_trace_end = on_span_start = shutdown = force_flush = ignore


def collector():
    """It takes the place of the processor that sends traces to OpenAI."""
    collected = Collector()
    agents.set_trace_processors([collected])
    return collected


def run_agent(model_class=agents.OpenAIResponsesModel):
    model = model_class("m", AsyncOpenAI(base_url=MODEL_URL))
    agent = agents.Agent("desk", model=model, tools=[agents.function_tool(tool) for tool in TOOLS])
    return asyncio.run(agents.Runner.run(agent, START, run_config=agents.RunConfig(group_id="chat-1")))


def sdk():
    collected = collector()
    result = run_agent()
    save("openai_agents.to_input_list.json", result.to_input_list())
    save("openai_agents.run_state.json", result.to_state().to_json())
    save("openai_agents.tracing.jsonl", collected.exported)
    collected = collector()
    run_agent(agents.OpenAIChatCompletionsModel)
    save("openai_agents.tracing_chat.jsonl", collected.exported)


def result_of(name, arguments):
    (tool,) = (tool for tool in TOOLS if tool.__name__ == name)
    try:
        result = tool(**json.loads(arguments))
    except RuntimeError as error:
        return f"Error: {error}"
    return result if isinstance(result, str) else json.dumps(result)


def run_responses():
    client, log = OpenAI(base_url=MODEL_URL), []
    request = {"model": "m", "instructions": SYSTEM, "input": USER}
    for _ in TURNS:
        response = client.responses.create(**request)
        log.append({"request": request, "response": response.to_dict()})
        outputs = [
            {"type": "function_call_output", "call_id": item.call_id, "output": result_of(item.name, item.arguments)}
            for item in response.output
            if item.type == "function_call"
        ]
        request = {"model": "m", "instructions": SYSTEM, "previous_response_id": response.id, "input": outputs}
    return log


def run_chat():
    client, log, messages = OpenAI(base_url=MODEL_URL), [], list(START)
    for _ in TURNS:
        response = client.chat.completions.create(model="m", messages=messages)
        log.append({"request": {"model": "m", "messages": list(messages)}, "response": response.to_dict()})
        message = response.choices[0].message
        messages.append(message.to_dict())
        for call in message.tool_calls or []:
            result = result_of(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return log


def client():
    save("openai.responses_chained.jsonl", run_responses())
    save("openai.chat_log.jsonl", run_chat())

    # A stream has only the model's side.
    client, events, chunks = OpenAI(base_url=MODEL_URL), [], []
    for _ in TURNS:
        previous = events[-1]["response"]["id"] if events else None
        stream = client.responses.create(model="m", input=USER, previous_response_id=previous, stream=True)
        events += [event.to_dict() for event in stream]
    for _ in TURNS:
        chunks += [chunk.to_dict() for chunk in client.chat.completions.create(model="m", messages=START, stream=True)]
    save("openai.responses_stream.jsonl", events)
    save("openai.chat_stream.jsonl", chunks)


def openinference_agents():
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    collector()
    spans = Spans().instrument(OpenAIAgentsInstrumentor())
    run_agent()
    spans.save_otlp("openinference.openai_agents.json")


def openllmetry_agents():
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    collector()
    spans = Spans().instrument(OpenAIAgentsInstrumentor())
    run_agent()
    spans.save_otlp("openllmetry.openai_agents.json")


def trace_client(instrumentor, name):
    spans = Spans().instrument(instrumentor)
    with spans.provider.get_tracer("app").start_as_current_span("request"):
        run_chat()
    spans.save_otlp(name)


def openinference_client():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    trace_client(OpenAIInstrumentor(), "openinference.openai.json")


def openllmetry_client():
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    trace_client(OpenAIInstrumentor(), "openllmetry.openai.json")


main(sdk, client, openinference_agents, openllmetry_agents, openinference_client, openllmetry_client)
