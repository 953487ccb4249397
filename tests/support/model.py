"""A scripted model on loopback that speaks Anthropic's Messages and OpenAI's Responses."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from tests.support.billing import Charge
from tests.support.story import Call, Say, Think
from tests.support.wire import Request

_SUMMARY_PROMPTS = (
    "compaction engine",
    "detailed summary",
    "CONTEXT CHECKPOINT",
    "conversation to summarize",
)

_UNBOUND_MODELS = re.compile(r"deepseek|gpt|claude-3|(opus|sonnet|haiku)-4|(opus|sonnet|fable)-5(?![-.]\d)")
_UNBOUND_SIGNATURE = "dW5ib3VuZA=="


class ScriptedModel:
    """Answers each request with the next reply of `script`: a list of Think, Say and Call, or a function
    from the request to one.

    - `binds_thinking`: the Claude models that do so reject thinking whose history was edited. Where the
      request asks for such blocks to be dropped instead, they are counted in `dropped`.
    - `meter` gives a request's tokens, unless `usage` fixes them. One that exceeds `window` is rejected.
    - `cache`, a `PromptCache`, splits them into reads and writes and keeps the bill.
    - `call_id` is given to every call, as some providers do.
    """

    def __init__(self):
        self.script = []
        self.requests = []
        self.rejections = 0
        self.binds_thinking = False
        self.dropped = 0
        self.usage = None
        self.meter = lambda request: request.size // 4
        self.window = None
        self.cache = None
        self.call_id = None
        self.summaries = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def objection_to(self, request):
        if self.window and self._tokens(request) > self.window:
            return f"prompt is too long: {self._tokens(request)} tokens > {self.window} maximum"
        if not (self.binds_thinking and (stale := _stale_thinking(request))):
            return None
        binding = (request.body.get("thinking") or {}).get("block_binding", {})
        if binding.get("prefix_mismatch_behavior") != "drop_block":
            return "Invalid `signature` in `thinking` block."
        self.dropped += stale
        return None

    def charge(self, request):
        if self.cache and request.tools:
            return self.cache.charge(request, self._tokens)
        return Charge(self._tokens(request))

    def _tokens(self, request):
        return self.usage or round(self.meter(request))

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


def _signatures(request):
    """The signature of thinking that stands before each item, and then of new thinking."""
    history = hashlib.sha256()
    for item in request.items:
        yield history.hexdigest()
        if item.kind == "result" or (item.kind == "text" and item.role == "assistant"):
            history.update(json.dumps("".join(item.text.split())).encode())
    yield history.hexdigest()


def _binds(request):
    return "messages" in request.body and not _UNBOUND_MODELS.search(request.body["model"])


def _new_signature(request):
    return list(_signatures(request))[-1] if _binds(request) else _UNBOUND_SIGNATURE


def _stale_thinking(request):
    return _binds(request) and sum(
        item.kind == "thinking" and item.id not in (signature, _UNBOUND_SIGNATURE)
        for item, signature in zip(request.items, _signatures(request), strict=False)
    )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        model, raw = self.server.model, self.rfile.read(int(self.headers["content-length"]))
        if "json" not in self.headers.get("content-type", "json"):  # An upload of a file.
            return self._json(404, {})
        request = Request(json.loads(raw), len(raw))
        if "count_tokens" in self.path:
            return self._json(200, {"input_tokens": round(model.meter(request))})
        if objection := model.objection_to(request):
            model.rejections += 1
            error = {"type": "invalid_request_error", "message": objection}
            return self._json(400, {"type": "error", "error": error})
        reply = model.reply_to(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        stream = _messages if "messages" in request.body else _responses
        for kind, data in stream(model, request, reply):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode())
        return None

    def _json(self, status, data):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())


def _id(prefix):
    return f"{prefix}_{uuid4().hex[:16]}"


def _messages_usage(model, charge):
    usage = {"input_tokens": charge.fresh, "output_tokens": 1}
    if not model.cache:
        return usage
    lifetime = "1h" if model.cache.seconds >= 3600 else "5m"
    return usage | {
        "cache_read_input_tokens": charge.read,
        "cache_creation_input_tokens": charge.written,
        "cache_creation": {f"ephemeral_{lifetime}_input_tokens": charge.written},
    }


def _responses_usage(model, charge):
    usage = {"input_tokens": charge.tokens, "output_tokens": 20, "total_tokens": charge.tokens + 20}
    details = {"cached_tokens": charge.read, "cache_write_tokens": charge.written}
    return usage | {"input_tokens_details": details} if model.cache else usage


def _messages(model, request, reply):
    message = {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
    }
    yield "message_start", {"message": {**message, "usage": _messages_usage(model, model.charge(request))}}
    for index, act in enumerate(reply):
        match act:
            case Think(text):
                block = {"type": "thinking", "thinking": ""}
                deltas = [{"type": "thinking_delta", "thinking": text}]
                deltas.append({"type": "signature_delta", "signature": _new_signature(request)})
            case Say(text):
                block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": text}]
            case Call(tool, arguments):
                block = {"type": "tool_use", "id": model.call_id or _id("toolu"), "name": tool, "input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]
        yield "content_block_start", {"index": index, "content_block": block}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    stop = "tool_use" if any(isinstance(act, Call) for act in reply) else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
    yield "message_stop", {}


def _responses(model, request, reply):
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
                    "call_id": model.call_id or _id("call"),
                    "name": "exec",
                    "input": arguments["js"],
                }
            case Call(tool, arguments):
                namespace, _, name = tool.rpartition("__")
                item = {
                    "type": "function_call",
                    "call_id": model.call_id or _id("call"),
                    "name": name,
                    "arguments": json.dumps(arguments),
                }
                item |= {"namespace": namespace} if namespace else {}
        yield "response.output_item.done", {"output_index": index, "item": item}
    usage = _responses_usage(model, model.charge(request))
    yield "response.completed", {"response": {**response, "usage": usage}}
