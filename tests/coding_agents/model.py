"""A model that makes one scripted call a turn, behind the API of each coding agent."""

import json


def stream(events):
    body = ""
    for event in events:
        if "type" in event:
            body += f"event: {event['type']}\n"
        body += f"data: {json.dumps(event)}\n\n"
    return 200, {"Content-Type": "text/event-stream"}, body.encode()


def as_anthropic(number, call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def as_openai(number, call):
    if not call:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
    elif isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": call[0], "input": call[1]}
    else:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0], "arguments": json.dumps(call[1])}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}"}},
    ]


def as_google(number, call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Finished."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


# The end of each API's path, the key that holds the chat, and how it answers.
APIS = [
    ("/v1/messages", "messages", as_anthropic),
    ("/v1/responses", "input", as_openai),
    (":streamGenerateContent", "contents", as_google),
]


class Model:
    def __init__(self, calls):
        """`calls` has a tool's name and its arguments for each turn, or None where the model tries to stop."""
        self.calls, self.chat_length = list(calls), 0
        # For each turn, what the agent had added to the chat before it.
        self.heard = []

    def answer(self, request):
        for path, chat_key, events_of in APIS:
            if request.path.partition("?")[0].endswith(path):
                return stream(events_of(len(self.heard) + 1, self.next_call(request.message, chat_key)))
        return 404, {}, {}

    def next_call(self, request, chat_key):
        # Agents also ask for titles and summaries, and offer no tools then.
        if not request.get("tools"):
            return None
        chat = request[chat_key]
        self.heard.append(json.dumps(chat[self.chat_length :]))
        self.chat_length = len(chat)
        return self.calls.pop(0) if self.calls else None
