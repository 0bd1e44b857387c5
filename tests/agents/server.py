"""A scripted chat completions server. Every request to it is held to the official client's types."""

import json
from functools import cache

from tests.support.service import Answer

ROUTE, KEY = "/v1/chat/completions", "sk-not-a-real-key-0123456789"
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


def says(content=None, *calls, finish_reason=None, **more):
    """As the hosted service answers."""
    message = {"role": "assistant", "content": content, "refusal": None, **more}
    message |= {"tool_calls": list(calls)} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason or ("tool_calls" if calls else "stop")}
    body = {"id": "c-1", "object": "chat.completion", "created": 1, "model": "small", "choices": [choice]}
    return Answer(body=body | {"usage": USAGE})


def call(name, /, **arguments):
    return {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


class Model:
    def __init__(self, api, service):
        self.api, self.service = api, service
        config = {"base_url": f"{service.url}/v1"}
        api.post("/connections", {"name": "llm", "connector": "openai", "config": config, "secrets": {"api_key": KEY}})

    def script(self, *answers):
        self.service.answer(ROUTE, *answers)

    @property
    def requests(self):
        return self.service.requests(ROUTE)

    def last_message(self):
        return self.requests[-1].json["messages"][-1]

    def check_requests(self):
        for request in self.requests:
            assert misfits(request.json) == []
            owed = []  # the service refuses a tool call without its reply right after it, and a reply without a call
            for message in request.json["messages"]:
                assert message.get("tool_call_id") == (owed.pop(0) if owed else None)
                owed += [each["id"] for each in message.get("tool_calls", ())]
            assert owed == []


def misfits(body):
    return [error.message for error in _validator().iter_errors(body)]


@cache
def _validator():
    """The client's types are generated from the API's schema. Here they also refuse a field that they do not name."""
    import jsonschema_rs
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
    from pydantic import TypeAdapter

    schema = TypeAdapter(CompletionCreateParamsNonStreaming).json_schema()
    for part in (schema, *schema["$defs"].values()):
        part["additionalProperties"] = "properties" not in part
    return jsonschema_rs.Draft202012Validator(schema)
