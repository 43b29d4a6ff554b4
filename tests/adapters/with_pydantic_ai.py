import json

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from adapters.base import Driver
from assay_guard.pydantic_ai import AssayCapability


def script(turns):
    calls = [[ToolCallPart(name, json.dumps(args), id) for id, name, args in calls] for calls in turns]
    replies = iter([*calls, [TextPart("Done")]])
    return FunctionModel(lambda messages, info: ModelResponse(next(replies)))


def outputs_of(result):
    parts = [part for message in result.all_messages() for part in message.parts]
    return {part.tool_call_id: str(part.content) for part in parts if part.part_kind in ("tool-return", "retry-prompt")}


class Framework(Driver):
    failure = ModelRetry

    @staticmethod
    def user_of(ctx):
        return ctx.deps

    async def turn(self, chat, text, *steps, user=None):
        turns = self.numbered(steps)
        agent = Agent(
            script(turns),
            tools=[Tool(tool, name=name) for name, tool in self.shop.tools.items()],
            output_type=[str, DeferredToolRequests],
            capabilities=[AssayCapability(self.policy, **self.options)],
        )
        result = await agent.run(text, deps=user, conversation_id=chat, message_history=self.chats.get(chat))
        while isinstance(result.output, DeferredToolRequests):
            answers = {call.tool_call_id: self.answer(call.tool_name) for call in result.output.approvals}
            answers = DeferredToolResults(approvals=answers)
            result = await agent.run(deps=user, message_history=result.all_messages(), deferred_tool_results=answers)
        self.chats[chat] = result.all_messages()
        return self.in_order(turns, outputs_of(result))
