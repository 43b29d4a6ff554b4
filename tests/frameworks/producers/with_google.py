"""Google's GenAI client and its Agent Development Kit, and the tracers that wrap them."""

import asyncio
import os

import story
from export import MODEL_URL, Spans, main, save
from google import genai
from google.genai import types
from story import SYSTEM, USER, charge, find_booking

os.environ["GOOGLE_GEMINI_BASE_URL"] = MODEL_URL


def check_card(card: str) -> dict:
    """Check."""
    return {"error": "bank is down"}


def run_chat():
    client = genai.Client()
    chat = client.chats.create(model="m", config={"system_instruction": SYSTEM, "tools": story.TOOLS})
    response = chat.send_message(USER)
    return chat.get_history(), response


def client():
    history, response = run_chat()
    save("google_genai.history.json", history)
    save("google_genai.response.json", response.model_dump(mode="json", by_alias=True, exclude_none=True))


def run_agent():
    from google.adk import Agent
    from google.adk.runners import InMemoryRunner

    agent = Agent(name="desk", model="gemini-2.5-flash", instruction=SYSTEM, tools=[find_booking, check_card, charge])
    runner = InMemoryRunner(agent, app_name="hotel")
    user = {"user_id": "guest", "session_id": "chat-1"}

    async def run():
        await runner.session_service.create_session(app_name="hotel", **user)
        message = types.Content(role="user", parts=[types.Part(text=USER)])
        events = [event async for event in runner.run_async(**user, new_message=message)]
        return events, await runner.session_service.get_session(app_name="hotel", **user)

    return asyncio.run(run())


def adk():
    spans = Spans()
    events, session = run_agent()
    save("google_adk.events.jsonl", [event.model_dump(mode="json", exclude_none=True) for event in events])
    save("google_adk.session.json", session.model_dump(mode="json", by_alias=True, exclude_none=True))
    spans.save_otlp("google_adk.otlp.json")


def adk_with_content():
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    spans = Spans()
    run_agent()
    spans.save_otlp("google_adk.otlp_with_content.json")


def openinference_adk():
    from openinference.instrumentation.google_adk import GoogleADKInstrumentor

    spans = Spans().instrument(GoogleADKInstrumentor())
    run_agent()
    spans.save_otlp("openinference.google_adk.json")


def openinference_client():
    from openinference.instrumentation.google_genai import GoogleGenAIInstrumentor

    spans = Spans().instrument(GoogleGenAIInstrumentor())
    with spans.provider.get_tracer("app").start_as_current_span("request"):
        run_chat()
    spans.save_otlp("openinference.google_genai.json")


def openllmetry_client():
    from opentelemetry.instrumentation.google_generativeai import GoogleGenerativeAiInstrumentor

    spans = Spans().instrument(GoogleGenerativeAiInstrumentor())
    with spans.provider.get_tracer("app").start_as_current_span("request"):
        run_chat()
    spans.save_otlp("openllmetry.google_genai.json")


main(client, adk, adk_with_content, openinference_adk, openinference_client, openllmetry_client)
