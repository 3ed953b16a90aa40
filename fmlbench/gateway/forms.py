"""The forms of API that the gateway passes on, and how each words an error."""

import json
from dataclasses import dataclass
from typing import Any

from fmlbench.gateway.refusals import Cause, Refusal
from fmlbench.gateway.replies import ChatReply, MessagesReply, PassingReply, ResponsesReply
from fmlbench.terminal import one_line

_OPENAI_ERRORS: dict[Cause, tuple[int, str, str | None]] = {
    "key": (401, "invalid_request_error", "invalid_api_key"),
    "request": (400, "invalid_request_error", None),
    "model": (404, "invalid_request_error", "model_not_found"),
    "way_out": (403, "invalid_request_error", "permission_denied"),
    "budget": (429, "insufficient_quota", "insufficient_quota"),
    "upstream": (502, "server_error", None),
}
_ANTHROPIC_ERRORS: dict[Cause, tuple[int, str]] = {
    "key": (401, "authentication_error"),
    "request": (400, "invalid_request_error"),
    "model": (404, "not_found_error"),
    "way_out": (403, "permission_error"),
    "budget": (402, "billing_error"),
    "upstream": (502, "api_error"),
}


@dataclass(frozen=True)
class Form:
    """One kind of request."""

    reply: type[PassingReply] | None  # None where the request costs nothing
    is_anthropic: bool = False

    def key_header(self, key: str) -> dict[str, str]:
        return {"x-api-key": key} if self.is_anthropic else {"authorization": f"Bearer {key}"}

    def error(self, refusal: Refusal) -> tuple[int, dict[str, Any]]:
        """Return the status and the body with which the provider would refuse."""
        cause, message = refusal.cause, one_line(str(refusal), 1000)
        if self.is_anthropic:
            status, kind = _ANTHROPIC_ERRORS[cause]
            return status, {"type": "error", "error": {"type": kind, "message": message}}
        status, kind, code = _OPENAI_ERRORS[cause]
        return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def error_event(self, refusal: Refusal) -> bytes:
        """Return the event with which the provider would break off a stream."""
        return f"event: error\ndata: {json.dumps(self.error(refusal)[1])}\n\n".encode()


CHAT = Form(ChatReply)
MESSAGES = Form(MessagesReply, is_anthropic=True)
FORMS = {  # by the path below /v1
    "chat/completions": CHAT,
    "responses": Form(ResponsesReply),
    "responses/compact": Form(ResponsesReply),
    "messages": MESSAGES,
    "messages/count_tokens": Form(None, is_anthropic=True),
}
