"""Pydantic AI."""

import asyncio
import json

from export import MODEL_URL, Spans, main, save
from pydantic_ai import Agent, AgentRunResultEvent, ModelRetry
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_core import to_jsonable_python
from story import SYSTEM, USER, charge, find_booking


def check_card(card: str) -> str:
    """Check."""
    raise ModelRetry("bank is down")


def agent():
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=MODEL_URL))
    return Agent(model, instructions=SYSTEM, tools=[find_booking, check_card, charge])


def messages():
    save("pydantic_ai.all_messages.json", json.loads(agent().run_sync(USER).all_messages_json()))

    async def events():
        async with agent().run_stream_events(USER) as stream:
            return [event async for event in stream if not isinstance(event, AgentRunResultEvent)]

    save("pydantic_ai.stream_events.jsonl", to_jsonable_python(asyncio.run(events())))


def otel():
    spans = Spans()
    Agent.instrument_all()
    agent().run_sync(USER)
    spans.save_otlp("pydantic_ai.otlp.json")
    spans.save_console("pydantic_ai.console.log")


def openinference():
    from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor

    spans = Spans(OpenInferenceSpanProcessor())
    Agent.instrument_all()
    agent().run_sync(USER)
    spans.save_otlp("openinference.pydantic_ai.json")


main(messages, otel, openinference)
