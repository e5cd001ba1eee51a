"""Reads a request within the size limits, and refuses one that is ambiguous."""

import json
from collections import Counter
from email.message import Message
from typing import Any

from starlette.requests import ClientDisconnect, Request

from workup.text import decode_text
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings

_UNREAD = object()


class LimitedRequest(Request):
    _document: Any = _UNREAD

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await self._read(self.app.state.settings.max_body_bytes)
        return self._body

    async def json(self) -> Any:
        if self._document is _UNREAD:
            settings: ServiceSettings = self.app.state.settings
            self._document = parse_json(await self.body(), charset_of(self), settings.max_depth)
        return self._document

    async def require_json(self) -> None:
        if not await self.body():
            return
        media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if not (media_type.startswith("application/") and media_type.endswith(("/json", "+json"))):
            raise Problem("unsupported_media_type", "Send 'Content-Type: application/json'.")
        await self.json()

    def require_single_parameters(self) -> None:
        """Refuse a repeated query parameter, since only its last value would be used."""
        if self.scope["query_string"]:
            names = Counter(name for name, _ in self.query_params.multi_items())
            if repeated := [name for name, count in names.items() if count > 1]:
                raise Problem("contradiction", f"{repeated[0][:100]!a} appears twice in the query.")

    async def _read(self, limit: int) -> bytes:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and float(declared) > limit:
            raise _too_large(limit)
        body = bytearray()
        try:
            async for chunk in self.stream():
                body += chunk
                if len(body) > limit:
                    raise _too_large(limit)
        except ClientDisconnect:
            raise Problem("bad_request", "The request was cut short.") from None
        return bytes(body)


def charset_of(request: Request) -> str | None:
    header = Message()
    header["content-type"] = request.headers.get("content-type", "")
    return header.get_content_charset()


def size_as_json(body: bytes) -> int:
    """The size of a JSON body that would take as long to read as this one.

    Any other body is taken for HL7 v2, which was measured to take four times as long per byte.
    """
    return len(body) if body[:64].lstrip().startswith(b"{") else 4 * len(body)


def parse_json(body: bytes, charset: str | None, max_depth: int) -> Any:
    too_deep = f"The body is nested more than {max_depth} levels deep."
    try:
        text = decode_text(body, charset or "utf-8").text
        document = _DECODER.decode(text)
        if text.count("{") + text.count("[") > max_depth and _depth(document) > max_depth:
            raise Problem("too_deep", too_deep)
        if "\\ud" in text or "\\uD" in text:
            # Half of a surrogate pair is valid JSON, but is not text and cannot be stored.
            json.dumps(document, ensure_ascii=False).encode()
    except RecursionError:
        raise Problem("too_deep", too_deep) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Problem("invalid_json", f"The body is not JSON: {error.msg} ({place}).") from None
    except (UnicodeError, LookupError):
        why = "The body is not valid text in UTF-8, or in the charset that Content-Type names."
        raise Problem("invalid_json", why) from None
    except ValueError:
        raise Problem("invalid_json", "The body holds a number with too many digits.") from None
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise Problem("contradiction", f"{name[:100]!a} appears twice in one JSON object.")
        members[name] = value
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _depth(document: Any) -> int:
    depth, level = 0, [document]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
    return depth


def _too_large(limit: int) -> Problem:
    return Problem("body_too_large", f"The body is larger than {limit} bytes.")
