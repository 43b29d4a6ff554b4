from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from adapters.base import Driver
from assay_guard.langchain import AssayMiddleware


class Scripted(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def script(turns):
    calls = [[{"id": id, "name": name, "args": args} for id, name, args in calls] for calls in turns]
    return Scripted(responses=[*(AIMessage("", tool_calls=together) for together in calls), AIMessage("Done")])


class Framework(Driver):
    failure = ToolException
    middleware = ()

    @staticmethod
    def user_of(request):
        return request.runtime.context

    async def turn(self, chat, text, *steps, user=None):
        turns = self.numbered(steps)
        tools = [
            StructuredTool.from_function(coroutine=tool, name=name, description=name, handle_tool_error=True)
            for name, tool in self.shop.tools.items()
        ]
        middleware = [*self.middleware, AssayMiddleware(self.policy, **self.options)]
        saver = self.chats.setdefault("checkpoints", InMemorySaver())
        agent = create_agent(script(turns), tools, middleware=middleware, checkpointer=saver)
        start, outputs = {"messages": [("user", text)]}, {}
        while start:
            states = agent.astream(start, {"configurable": {"thread_id": chat}}, context=user, stream_mode="values")
            start = None
            async for state in states:
                results = [message for message in state.get("messages", []) if isinstance(message, ToolMessage)]
                outputs |= {message.tool_call_id: message.text for message in results}
                for pause in state.get("__interrupt__", []):
                    is_approved = self.answer(pause.value["action_requests"][0]["name"])
                    start = Command(resume={"decisions": [{"type": "approve" if is_approved else "reject"}]})
        return self.in_order(turns, outputs)
