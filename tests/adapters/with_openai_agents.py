import json

from agents import Agent, Runner, RunState, SQLiteSession, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from adapters.base import Driver
from assay_guard.openai_agents import guard_agent

set_tracing_disabled(True)


def script(turns):
    calls = [[function_call(name, json.dumps(args), call_id=id) for id, name, args in calls] for calls in turns]
    return ScriptedModel([*calls, [assistant_message("Done")]])


def outputs_of(result):
    items = [item for item in result.to_input_list() if item.get("type") == "function_call_output"]
    return {item["call_id"]: str(item["output"]) for item in items}


class Framework(Driver):
    failure = ValueError

    @staticmethod
    def user_of(run):
        return run.context["user"]

    async def turn(self, chat, text, *steps, user=None):
        turns = self.numbered(steps)
        tools = [
            function_tool(tool, name_override=name, failure_error_function=lambda run, error: f"Failed: {error}")
            for name, tool in self.shop.tools.items()
        ]
        agent = guard_agent(Agent(name="shop", model=script(turns), tools=tools), self.policy, **self.options)
        options = {"session": self.chats.setdefault(chat, SQLiteSession(chat)), "max_turns": 50}
        result = await Runner.run(agent, text, context={"user": user}, **options)
        while result.interruptions:
            state = await RunState.from_json(agent, result.to_state().to_json())
            for question in state.get_interruptions():
                (state.approve if self.answer(question.tool_name) else state.reject)(question)
            result = await Runner.run(agent, state, **options)
        return self.in_order(turns, outputs_of(result))
