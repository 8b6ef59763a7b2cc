"""Masking one text, or the strings in parsed JSON."""

from collections.abc import Callable, Iterable
from typing import Any

from safari.masking.finding import secret_spans, secrets_in
from safari.masking.known import KnownSecrets
from safari.masking.named import is_secret_field
from safari.masking.values import Span

Mask = Callable[[str], str]


def mask(text: str) -> str:
    """Replace each secret with asterisks. Mask a whole step and then slice it: a cut key has no shape."""
    if not (spans := secret_spans(text)):
        return text
    return with_asterisks(text, [*spans, *KnownSecrets(secrets_in(text)).spans(text)])


def with_asterisks(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            pieces += [text[done:start], "*" * (end - max(start, done))]
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def mask_json(value: Any, key: str = "", *, mask: Mask = mask) -> Any:
    """Mask the strings in parsed JSON, where an object's key may be what marks the secret."""
    if mask is str:
        return value
    if isinstance(value, dict):
        return {
            mask(name) if isinstance(name, str) else name: mask_json(item, str(name), mask=mask)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [mask_json(item, key, mask=mask) for item in value]
    if isinstance(value, str):
        if is_secret_field(key, value):
            return "*" * len(value)
        is_header = key.lower().endswith(("authorization", "cookie"))
        return mask(f"{key}: {value}")[len(key) + 2 :] if is_header else mask(value)
    if isinstance(value, int | float) and (masked := mask(f"{key}: {value}")[len(key) + 2 :]) != str(value):
        return masked
    return value
