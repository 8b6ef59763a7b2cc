"""A call that the user turned down. Clients log that as the tool's error, with any comment inside it."""

import re
from dataclasses import replace

from safari.readers.messages.message import Message, Output
from safari.readers.scalars import joined

_REJECTION = re.compile(
    r"(?:Error: )?(?:The user (?:doesn't want to (?:proceed|take)|rejected|denied)"
    r"|\[Request interrupted by user|\[Operation Cancelled\] Reason: User"
    r"|(?:exec command|patch) rejected by user"
    r"|Permission for this tool use was denied(?=.{0,300}the user said:))",
    re.DOTALL,
)
_COMMENT = re.compile(
    r"\s*(?:To tell you how to proceed, the user said|(?:with|and provided) the following feedback"
    r"|User feedback|The user provided the following reason for the rejection):\s*"
)
_NOTICE_LENGTH = 400
_AFTERWORD = re.compile(
    r"\n\nNote: The user's next message|\n+The plan is stored at|\s*<system-reminder>"
)  # the client's own


def with_rejections_read(message: Message) -> Message:
    """Its rejected calls are marked. With a comment, the message is the user's, and the comment its text."""
    if message.role == "assistant" or not any(map(_is_rejection, message.outputs)):
        return message
    outputs, comments = [], []
    for output in message.outputs:
        if _is_rejection(output):
            notice, comment = _notice_and_comment(output.text)
            outputs.append(replace(output, text=notice, is_declined=True))
            comments.append(comment)
        else:
            outputs.append(output)
    if not any(comments):
        return replace(message, outputs=outputs)
    return replace(message, role="user", agent=None, text=joined(*comments, message.text), outputs=outputs)


def _is_rejection(output: Output) -> bool:
    """Only where the client marks it, so that a file or a page cannot speak for the user."""
    return output.is_declined or (output.is_error and _REJECTION.match(output.text) is not None)


def _notice_and_comment(text: str) -> tuple[str, str]:
    if not (found := _COMMENT.search(text, 0, _NOTICE_LENGTH)):
        return text, ""
    rest = text[found.end() :]
    afterword = _AFTERWORD.search(rest)
    end = afterword.start() if afterword else len(rest)
    return text[: found.start()] + rest[end:], rest[:end].strip()
