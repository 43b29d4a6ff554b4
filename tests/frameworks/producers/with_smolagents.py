"""smolagents, whose spans are read and whose own memory is not."""

from export import MODEL_URL, Spans, main, save
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIModel, ToolCallingAgent, tool
from story import SYSTEM, TOOLS, USER


def openinference():
    spans = Spans().instrument(SmolagentsInstrumentor())
    agent = ToolCallingAgent(list(map(tool, TOOLS)), OpenAIModel("m", api_base=MODEL_URL), verbosity_level=-1)
    agent.prompt_templates["system_prompt"] = SYSTEM
    agent.run(USER)
    spans.save_otlp("openinference.smolagents.json")
    save("smolagents.messages.json", [message.dict() for message in agent.write_memory_to_messages()])
    save("smolagents.steps.json", agent.memory.get_succinct_steps())


main(openinference)
