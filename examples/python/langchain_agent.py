"""A LangChain agent that is refused, makes the missing call, and goes on. Its model is scripted."""

from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from assay_guard import Policy
from assay_guard.langchain import AssayMiddleware


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> "ScriptedModel":
        return self


@tool
def verify_identity(customer_id: str) -> str:
    """Check that the customer is who they say they are."""
    return f"{customer_id} is verified"


@tool
def delete_customer(customer_id: str) -> str:
    """Delete a customer's account."""
    return f"{customer_id} is deleted"


steps = enumerate(["delete_customer", "verify_identity", "delete_customer"])
calls = [AIMessage("", tool_calls=[{"id": str(n), "name": name, "args": {"customer_id": "c_42"}}]) for n, name in steps]
# For a real model, change this line to: model = "anthropic:claude-sonnet-4-6"
model = ScriptedModel(responses=[*calls, AIMessage("Your account is gone.")])

policy = Policy.load(Path(__file__).parent.parent / "support/policies")
agent = create_agent(model, [verify_identity, delete_customer], middleware=[AssayMiddleware(policy)])
state = agent.invoke({"messages": [HumanMessage("Delete my account.")]}, {"configurable": {"thread_id": "chat-1"}})
print("\n".join(message.text for message in state["messages"] if message.text))
