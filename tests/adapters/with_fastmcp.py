import asyncio

from fastmcp import Client, FastMCP
from fastmcp.client.elicitation import ElicitResult
from fastmcp.exceptions import ToolError

from adapters.base import Driver
from assay_guard.fastmcp import AssayMiddleware


def text_of(result):
    """All that a model could be shown of it."""
    texts = [block.text for block in result.content]
    if result.structured_content:
        texts.append(str(result.structured_content))
    return "\n".join(texts)


class Framework(Driver):
    failure = ToolError
    mode = "auto"

    @staticmethod
    def user_of(context):
        return context.fastmcp_context.request_context.meta["user"]

    def server(self, **options):
        server = FastMCP(middleware=[AssayMiddleware(self.policy, **self.options, **options)])
        for name, tool in self.shop.tools.items():
            server.tool(tool, name=name)
        return server

    def tell_conversation(self, chat, text):
        """A server is not shown the chat, so the program that has it does this."""
        self.policy.guard(conversation=chat, state=self.options.get("state")).note("user", text)

    async def elicit(self, message, *details):
        return ElicitResult(
            action="accept" if self.answer(message.split("\n")[1].split()[0]) else "decline", content={}
        )

    async def turn(self, chat, text, *steps, user=None):
        self.tell_conversation(chat, text)
        server = self.server(conversation=lambda context: context.fastmcp_context.request_context.meta["chat"])
        results = []
        async with Client(server, elicitation_handler=self.elicit, mode=self.mode) as client:
            for calls in self.numbered(steps):
                options = {"raise_on_error": False, "meta": {"chat": chat, "user": user or ""}}
                results += await asyncio.gather(*(client.call_tool(name, args, **options) for _, name, args in calls))
        return [text_of(result) for result in results]
