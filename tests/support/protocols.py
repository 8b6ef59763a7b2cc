"""The protocols from the server's side, each with the rules that its provider enforces."""

import base64
import hashlib
import json
from dataclasses import replace

from safari.llm.messages import ImageTurn, Reply, Request, ToolAnswer, ToolRequest, ToolSpec, UserTurn


class Rejected(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejected(message)


def _unmarked(value):
    """Cache markers may move from turn to turn."""
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items() if key != "cache_control"}
    return [_unmarked(item) for item in value] if isinstance(value, list) else value


def _seal(*prefix):
    return hashlib.sha256(json.dumps(_unmarked(list(prefix)), sort_keys=True).encode()).hexdigest()


def _text(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def _image(data, text=""):
    try:
        png = base64.b64decode(data, validate=True)
    except ValueError:
        raise Rejected("an image must be valid Base64") from None
    require(png.startswith(b"\x89PNG\r\n\x1a\n"), "the image is not of its media type")
    return ImageTurn(text, png=data)


def _image_at(url, text):
    require(isinstance(url, str) and url.startswith("data:image/png;base64,"), "expected a PNG's data URL")
    return _image(url.partition(",")[2], text)


def _image_part(content, text_type, image_type):
    """The image among a user's parts, if there is one."""
    parts = content if isinstance(content, list) else []
    require(all(part["type"] in (text_type, image_type) for part in parts), "unknown type of content part")
    return next((part for part in parts if part["type"] == image_type), None)


def _conversation(pieces):
    """Join neighbouring pieces of one side into turns, and check that calls and answers pair up."""
    turns = []
    for piece in pieces:
        if not turns or isinstance(turns[-1], Reply) != isinstance(piece, Reply):
            turns.append(piece)
        elif isinstance(piece, Reply):
            turns[-1] = Reply(turns[-1].text + piece.text, turns[-1].calls + piece.calls)
        else:
            require(not (turns[-1].text and piece.answers), "tool results must come before any text")
            joined = {"text": turns[-1].text + piece.text, "answers": turns[-1].answers + piece.answers}
            turns[-1] = replace(piece if isinstance(piece, ImageTurn) else turns[-1], **joined)
    require(turns and isinstance(turns[-1], UserTurn), "the conversation must end with the user")
    for before, turn in zip([Reply(), *turns], turns, strict=False):
        if isinstance(turn, UserTurn):
            asked, answered = [one.id for one in before.calls], [one.call_id for one in turn.answers]
            require(sorted(set(asked)) == sorted(answered), f"calls {asked} are answered by {answered}")
    return tuple(turns)


def _counts(reply, size):
    written = len(reply.text) + sum(len(one.arguments) for one in reply.calls)
    return reply.tokens.input or size, reply.tokens.output or written // 4 + 1


def _tool(function):
    return ToolSpec(function["name"], function["description"], function["parameters"])


class Chat:
    overflow = "This model's maximum context length is {window} tokens. However, you requested {size}."

    def read(self, body):
        require(not body.get("stream"), "streaming is not supported")
        require(body.get("tools") != [], "tools must not be empty")
        system = "".join(_text(one["content"]) for one in body["messages"] if one["role"] == "system")
        turns = _conversation(self._piece(one) for one in body["messages"] if one["role"] != "system")
        tools = tuple(_tool(tool["function"]) for tool in body.get("tools", ()))
        return Request(system, turns, tools, body.get("max_tokens") or body["max_completion_tokens"])

    def _piece(self, message):
        text = _text(message.get("content"))
        if message["role"] == "tool":
            return UserTurn(answers=(ToolAnswer(message["tool_call_id"], text),))
        if message["role"] == "user":
            if image := _image_part(message["content"], "text", "image_url"):
                require(isinstance(image["image_url"], dict), "image_url must be an object")
                return _image_at(image["image_url"]["url"], text)
            return UserTurn(text)
        require(message.get("tool_calls") != [], "tool_calls must not be empty")
        calls = tuple(ToolRequest(one["id"], **one["function"]) for one in message.get("tool_calls", ()))
        require(text or calls, "an assistant message needs content or tool calls")
        for one in calls:
            require(isinstance(_parsed(one.arguments), dict), "tool call arguments must be a JSON object")
        return Reply(text, calls)

    def write(self, reply, body, size):
        message = {"role": "assistant", "content": reply.text or None, "refusal": None}
        message["tool_calls"] = [
            {"id": one.id, "type": "function", "function": {"name": one.name, "arguments": one.arguments}}
            for one in reply.calls
        ]
        ending = "tool_calls" if reply.calls else "stop"
        ending = {"length": "length", "refusal": "content_filter"}.get(reply.stop, ending)
        prompt, output = _counts(reply, size)
        usage = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
        usage["prompt_tokens_details"] = {"cached_tokens": reply.tokens.cache_read}
        choice = {"index": 0, "message": message | (reply.native or {}), "finish_reason": ending}
        return {
            "id": "c",
            "object": "chat.completion",
            "model": body["model"],
            "choices": [choice],
            "usage": usage,
        }


class Ollama:
    """Its own API, for one question with no tools."""

    def read(self, body):
        system, question = (one["content"] for one in body["messages"])
        images = body["messages"][1].get("images")
        turn = _image(images[0], question) if images else UserTurn(question)
        return Request(system, (turn,), (), body["options"]["num_predict"])

    def write(self, reply, body, size):
        prompt, output = _counts(reply, size)
        message = {"role": "assistant", "content": reply.text}
        return {"message": message, "done": True, "prompt_eval_count": prompt, "eval_count": output}


class Responses:
    overflow = "Your input exceeds the context window of this model."

    def __init__(self, wants_own_items=True):
        self.wants_own_items = wants_own_items

    def read(self, body):
        require(body.get("store") is False, "nothing may be stored")
        for tool in body.get("tools", ()):
            require(tool.get("strict") is False, "in strict mode, every argument must be required")
        items = body["input"]
        for position, item in enumerate(items):
            if item.get("type") == "reasoning":
                sealed = self._reasoning(body, items[:position])
                seal = item.get("encrypted_content")
                require(seal, "the reasoning item is not stored, and lacks its encrypted content")
                require(seal == sealed.get("encrypted_content"), "what came before the reasoning was changed")
                if self.wants_own_items:
                    require(item == sealed, "a reasoning item was changed")
                    require("id" in items[position + 1], "reasoning lacks its required following item")
            elif "id" in item:
                require(position and "id" in items[position - 1], "an item lacks its required reasoning")
        turns = _conversation(self._piece(item) for item in items)
        tools = tuple(
            ToolSpec(one["name"], one["description"], one["parameters"]) for one in body.get("tools", ())
        )
        return Request(body.get("instructions", ""), turns, tools, body["max_output_tokens"])

    def _reasoning(self, body, before):
        seal = _seal(body.get("instructions"), body.get("tools"), before)
        sealed = (
            {"encrypted_content": seal} if "reasoning.encrypted_content" in body.get("include", ()) else {}
        )
        return {"type": "reasoning", "id": "rs_1", "summary": [], "novel": None} | sealed

    def _piece(self, item):
        if item.get("type") == "function_call":
            return Reply(calls=(ToolRequest(item["call_id"], item["name"], item["arguments"]),))
        if item.get("type") == "function_call_output":
            return UserTurn(answers=(ToolAnswer(item["call_id"], item["output"]),))
        if item.get("role") == "user" and (
            image := _image_part(item["content"], "input_text", "input_image")
        ):
            require(image.get("detail") in ("auto", "low", "high"), "an image needs its detail")
            return _image_at(image["image_url"], _text(item["content"]))
        return (UserTurn if item.get("role") == "user" else Reply)(_text(item.get("content")))

    def write(self, reply, body, size):
        items = [self._reasoning(body, body["input"])]
        if reply.text:
            kind, key = ("refusal", "refusal") if reply.stop == "refusal" else ("output_text", "text")
            content = [{"type": kind, key: reply.text}]
            items.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
        items += [
            {
                "type": "function_call",
                "id": "fc_1",
                "call_id": one.id,
                "name": one.name,
                "arguments": one.arguments,
            }
            for one in reply.calls
        ]
        prompt, output = _counts(reply, size)
        details = {"cached_tokens": reply.tokens.cache_read, "cache_write_tokens": reply.tokens.cache_write}
        usage = {"input_tokens": prompt, "output_tokens": output, "input_tokens_details": details}
        usage["total_tokens"] = prompt + output
        payload = {
            "id": "resp_1",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
            "error": None,
            "output": items,
            "usage": usage,
        }
        if reply.stop == "length":
            payload |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return payload


class Messages:
    overflow = "prompt is too long: {size} tokens > {window} maximum"

    def read(self, body):
        require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 cache markers")
        pieces = []
        for position, message in enumerate(body["messages"]):
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            require(blocks, "messages must have non-empty content")
            require(blocks[-1]["type"] != "thinking", "the final block cannot be thinking")
            if any(block["type"] == "thinking" for block in blocks):
                sealed = self._thinking(body, body["messages"][:position])
                require(blocks[0] == sealed, "a thinking block, or what came before it, was changed")
            pieces += [self._piece(message["role"], block) for block in blocks]
        tools = tuple(
            ToolSpec(one["name"], one["description"], one["input_schema"]) for one in body.get("tools", ())
        )
        return Request(_text(body.get("system")), _conversation(pieces), tools, body["max_tokens"])

    def _thinking(self, body, before):
        seal = _seal(body.get("system"), body.get("tools"), before)
        return {"type": "thinking", "thinking": "", "signature": seal}

    def _piece(self, role, block):
        if block["type"] == "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input must be an object")
            return Reply(calls=(ToolRequest(block["id"], block["name"], json.dumps(block["input"])),))
        if block["type"] == "tool_result":
            answer = ToolAnswer(block["tool_use_id"], _text(block["content"]), block.get("is_error", False))
            return UserTurn(answers=(answer,))
        if block["type"] == "image":
            source = block["source"]
            require(
                (role, source["type"], source["media_type"]) == ("user", "base64", "image/png"), "bad image"
            )
            return _image(source["data"])
        require(block["type"] in ("text", "thinking", "redacted_thinking"), "unknown type of block")
        require(block["type"] != "text" or block["text"].strip(), "text blocks must not be blank")
        return (UserTurn if role == "user" else Reply)(block.get("text", ""))

    def write(self, reply, body, size):
        blocks = [self._thinking(body, body["messages"])]
        blocks += [{"type": "text", "text": reply.text}] if reply.text else []
        blocks += [
            {"type": "tool_use", "id": one.id, "name": one.name, "input": _parsed(one.arguments)}
            for one in reply.calls
        ]
        ending = "tool_use" if reply.calls else "end_turn"
        ending = {"length": "max_tokens", "refusal": "refusal"}.get(reply.stop, ending)
        prompt, output = _counts(reply, size)
        usage = {
            "input_tokens": prompt - reply.tokens.cache_read - reply.tokens.cache_write,
            "output_tokens": output,
            "cache_read_input_tokens": reply.tokens.cache_read,
            "cache_creation_input_tokens": reply.tokens.cache_write,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        return message | {"content": blocks, "stop_reason": ending, "usage": usage}


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments
