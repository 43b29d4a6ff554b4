"""A model on loopback that tells the story through the APIs of OpenAI, Gemini and Bedrock."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from story import TURNS


def chat(step, text, calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for id, name, args in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    head = {"id": f"chatcmpl-{step}", "object": "chat.completion", "created": 1, "model": "m"}
    return {**head, "choices": [choice], "usage": usage}


def chat_chunks(whole):
    """Arguments come in two pieces, as they do in many from a real model."""
    (choice,) = whole["choices"]
    deltas = [{"role": "assistant", "content": choice["message"]["content"]}]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        deltas.append(
            {"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": arguments[:5]}}]}
        )
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": arguments[5:]}}]})
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": choice["finish_reason"]})
    head = {"id": whole["id"], "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return [{**head, "choices": [{"index": 0, **choice}]} for choice in choices]


def response(step, text, calls, previous):
    output = []
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{step}", "role": "assistant", "content": content})
    for id, name, args in calls:
        call = {"call_id": id, "name": name, "arguments": json.dumps(args)}
        output.append({"type": "function_call", "id": f"fc_{id}", **call})
    return {
        "id": f"resp_{step}",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
        "previous_response_id": previous,
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def response_events(whole):
    events = [{"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index}
        if item["type"] == "function_call":
            events.append({"type": "response.output_item.added", **place, "item": {**item, "arguments": ""}})
            delta = {"item_id": item["id"], "delta": item["arguments"]}
            events.append({"type": "response.function_call_arguments.delta", **place, **delta})
        events.append({"type": "response.output_item.done", **place, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def gemini(text, calls):
    parts = [{"text": text}] if text else []
    parts += [{"functionCall": {"name": name, "args": args}} for _, name, args in calls]
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m"}


def converse(text, calls):
    content = [{"text": text}] if text else []
    content += [{"toolUse": {"toolUseId": id, "name": name, "input": args}} for id, name, args in calls]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if calls else "end_turn",
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        step = self.server.requests % len(TURNS)
        self.server.requests += 1
        text, calls = TURNS[step]
        # An agent of smolagents ends only through this tool.
        if not calls and "final_answer" in json.dumps(request.get("tools")):
            text, calls = None, [("c3", "final_answer", {"answer": text})]

        if self.path.endswith("/chat/completions"):
            answer, to_stream = chat(step, text, calls), chat_chunks
        elif self.path.endswith("/responses"):
            answer, to_stream = response(step, text, calls, request.get("previous_response_id")), response_events
        elif self.path.endswith("/converse"):
            answer = converse(text, calls)
        else:
            answer = gemini(text, calls)
        body, content_type = json.dumps(answer), "application/json"
        if request.get("stream"):
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in to_stream(answer))
            content_type = "text/event-stream"
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def start():
    """Gives the model's URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests = 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
