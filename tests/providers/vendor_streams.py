"""The hosted vendors' streams, for `ModelServer`. Model-written; test_sdk_types.py checks them."""

from tests.model_server import as_json, pieces

SIGNATURE = "c2lnbmVk"


def responses_events(answer, size):
    events, output = [], []

    def add(item, begun, kind, text, **where):
        at = {"output_index": len(output)}
        events.append({"type": "response.output_item.added", **at, "item": item | begun})
        for piece in pieces(text, size):
            delta = {"item_id": item["id"], "delta": piece, **at, **where}
            events.append({"type": f"response.{kind}.delta", **delta})
        events.append({"type": "response.output_item.done", **at, "item": item})
        output.append(item)

    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        item = {"type": "reasoning", "id": "rs", "summary": summary, "encrypted_content": SIGNATURE}
        begun = {"summary": [], "encrypted_content": SIGNATURE[:2]}
        add(item, begun, "reasoning_summary_text", answer.reasoning, summary_index=0)
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        item = {"type": "message", "id": "msg", "role": "assistant", "status": "completed"}
        where = {"content_index": 0, "logprobs": []}
        add(item | {"content": content}, {"content": []}, "output_text", answer.text, **where)
    for index, (name, arguments) in enumerate(answer.calls):
        item = {"type": "function_call", "id": f"fc{index}", "call_id": f"id{index}", "name": name}
        text = as_json(arguments)
        add(item | {"arguments": text}, {"arguments": ""}, "function_call_arguments", text)
    response = {"id": "r", "object": "response", "created_at": 0, "model": "m", "output": output}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    response["usage"] = {
        "input_tokens": answer.input_tokens,
        "input_tokens_details": {"cached_tokens": answer.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": answer.output_tokens,
        "output_tokens_details": {"reasoning_tokens": _thought_tokens(answer)},
        "total_tokens": answer.input_tokens + answer.output_tokens,
    }
    if reason := {"stop": None, "length": "max_output_tokens"}.get(answer.finish, answer.finish):
        response["incomplete_details"] = {"reason": reason}
    events.append({"type": f"response.{'incomplete' if reason else 'completed'}"})
    events[-1]["response"] = response
    events = [event | {"sequence_number": number} for number, event in enumerate(events)]
    return events[:-1], events[-1:]


def anthropic_events(answer, size):
    def deltas(kind, name, text):
        return [{"type": f"{kind}_delta", name: piece} for piece in pieces(text, size)]

    blocks = []
    if answer.reasoning:
        thought = deltas("thinking", "thinking", answer.reasoning)
        signed = [*thought, {"type": "signature_delta", "signature": SIGNATURE}]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, signed))
    if answer.text:
        blocks.append(({"type": "text", "text": ""}, deltas("text", "text", answer.text)))
    for index, (name, arguments) in enumerate(answer.calls):
        use = {"type": "tool_use", "id": f"id{index}", "name": name, "input": {}}
        blocks.append((use, deltas("input_json", "partial_json", as_json(arguments or ""))))
    usage = {
        "input_tokens": answer.input_tokens - answer.cached_tokens - 1,
        "cache_creation_input_tokens": 1,
        "cache_read_input_tokens": answer.cached_tokens,
        "output_tokens": 1,
    }
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [{"type": "message_start", "message": message | {"usage": usage}}, {"type": "ping"}]
    for index, (block, grown) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in grown]
        events.append({"type": "content_block_stop", "index": index})
    reasons = {"stop": "tool_use" if answer.calls else "end_turn", "length": "max_tokens"}
    delta = {"stop_reason": reasons.get(answer.finish, answer.finish)}
    total = {"input_tokens": None, "output_tokens": answer.output_tokens}
    total["output_tokens_details"] = {"thinking_tokens": _thought_tokens(answer)}
    ending = [{"type": "message_delta", "delta": delta, "usage": total}, {"type": "message_stop"}]
    return events, ending


def gemini_events(answer, size):
    def event(*parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}]}

    parts = [{"text": piece, "thought": True} for piece in pieces(answer.reasoning, size)]
    parts += [{"text": piece} for piece in pieces(answer.text, size)]
    calls = [{"functionCall": {"name": name, "args": args}} for name, args in answer.calls]
    last = {"text": ""}
    if answer.reasoning:
        (calls[0] if calls else last)["thoughtSignature"] = SIGNATURE
    reason = {"stop": "STOP", "length": "MAX_TOKENS"}.get(answer.finish, answer.finish)
    usage = {
        "promptTokenCount": answer.input_tokens,
        "cachedContentTokenCount": answer.cached_tokens,
        "candidatesTokenCount": answer.output_tokens - _thought_tokens(answer),
        "thoughtsTokenCount": _thought_tokens(answer),
    }
    ending = event(last, finishReason=reason) | {"usageMetadata": usage}
    return [*map(event, parts + calls)], [ending]


def _thought_tokens(answer):
    return 3 if answer.reasoning else 0


FORMATS = {
    "/responses": responses_events,
    "/messages": anthropic_events,
    ":streamGenerateContent": gemini_events,
}
