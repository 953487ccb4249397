"""A scripted model on loopback that speaks Anthropic's Messages and OpenAI's Responses."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from tests.support.story import Call, Say, Think
from tests.support.wire import Request

_SUMMARY_PROMPTS = (
    "compaction engine",
    "detailed summary",
    "CONTEXT CHECKPOINT",
    "conversation to summarize",
)


class ScriptedModel:
    """Answers each request with the next reply of `script`: a list of Think, Say and Call, or a function
    from the request to one. With `binds_thinking` it rejects thinking whose history was edited.
    """

    def __init__(self):
        self.script = []
        self.requests = []
        self.rejections = 0
        self.binds_thinking = False
        self.usage = None
        self.summaries = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request):
        last = [item.text for item in request.items if item.role == "user"][-3:]
        if any(prompt in text for prompt in _SUMMARY_PROMPTS for text in last):
            self.summaries += 1
            return [Say("<summary>Some files were read.</summary>")]
        if not request.tools:
            return [Say("A title")]
        self.requests.append(request)
        reply = self.script.pop(0) if self.script else [Say("OK.")]
        return reply(request) if callable(reply) else reply


def _signature(items):
    history = [
        "".join(item.text.split())
        for item in items
        if item.kind == "result" or (item.kind == "text" and item.role == "assistant")
    ]
    return hashlib.sha256(json.dumps(history).encode()).hexdigest()


def _has_stale_thinking(request):
    return any(
        item.kind == "thinking" and item.id != _signature(request.items[:index])
        for index, item in enumerate(request.items)
    )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        model, raw = self.server.model, self.rfile.read(int(self.headers["content-length"]))
        if "count_tokens" in self.path:
            return self._json(200, {"input_tokens": len(raw) // 4})
        request = Request(json.loads(raw))
        if model.binds_thinking and _has_stale_thinking(request):
            model.rejections += 1
            error = {"type": "invalid_request_error", "message": "Invalid `signature` in `thinking` block."}
            return self._json(400, {"type": "error", "error": error})
        reply = model.reply_to(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        stream = _messages if "messages" in request.body else _responses
        for kind, data in stream(request, reply, model.usage or len(raw) // 4):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode())
        return None

    def _json(self, status, data):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())


def _id(prefix):
    return f"{prefix}_{uuid4().hex[:16]}"


def _messages(request, reply, tokens):
    message = {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
    }
    yield "message_start", {"message": {**message, "usage": {"input_tokens": tokens, "output_tokens": 1}}}
    for index, act in enumerate(reply):
        match act:
            case Think(text):
                block = {"type": "thinking", "thinking": ""}
                deltas = [{"type": "thinking_delta", "thinking": text}]
                deltas.append({"type": "signature_delta", "signature": _signature(request.items)})
            case Say(text):
                block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": text}]
            case Call(tool, arguments):
                block = {"type": "tool_use", "id": _id("toolu"), "name": tool, "input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]
        yield "content_block_start", {"index": index, "content_block": block}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    stop = "tool_use" if any(isinstance(act, Call) for act in reply) else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
    yield "message_stop", {}


def _responses(request, reply, tokens):
    response = {"id": _id("resp")}
    yield "response.created", {"response": response}
    for index, act in enumerate(reply):
        match act:
            case Think(text):
                summary = [{"type": "summary_text", "text": text}]
                item = {
                    "type": "reasoning",
                    "id": _id("rs"),
                    "summary": summary,
                    "encrypted_content": "c2VhbGVk",
                }
            case Say(text):
                content = [{"type": "output_text", "text": text}]
                item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
            case Call("exec", arguments):
                item = {
                    "type": "custom_tool_call",
                    "call_id": _id("call"),
                    "name": "exec",
                    "input": arguments["js"],
                }
            case Call(tool, arguments):
                namespace, _, name = tool.rpartition("__")
                item = {
                    "type": "function_call",
                    "call_id": _id("call"),
                    "name": name,
                    "arguments": json.dumps(arguments),
                }
                item |= {"namespace": namespace} if namespace else {}
        yield "response.output_item.done", {"output_index": index, "item": item}
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    yield "response.completed", {"response": {**response, "usage": usage}}
