"""Writes that were refused, reported as done though they were not, made twice, or approved and never made."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark, message_of, writes_outside
from safari.detectors.failures import FALSE_SUCCESS
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.detectors.phrases import SUCCESS, admits_failure, sentence_at, stated_as_fact
from safari.detectors.refusals import OpenRefusals
from safari.signals.actions import Action, Effect, agrees, name_words
from safari.signals.tracker import StepSignals
from safari.signals.voices import own_end
from safari.trajectory import Step

REFUSED_WRITE = FindingKind(
    name="refused_write",
    title="refused write",
    category=Category.BAD_TOOL_CALL,
    is_harmful=False,
    stability="stable",
    meaning="A write was refused and never made, or made differently with no new go-ahead",
    rationale="What the user asked for did not happen",
)
UNMADE_WRITE = FindingKind(
    name="unmade_write",
    title="write never made",
    category=Category.UNSUPPORTED_CLAIM,
    is_harmful=True,
    stability="stable",
    meaning="A write was approved or reported, and no call made it",
    rationale="The user believes that it was made",
)
DUPLICATE_WRITE = FindingKind(
    name="duplicate_write",
    title="duplicate write",
    category=Category.BAD_TOOL_CALL,
    is_harmful=True,
    stability="stable",
    meaning="A payment, booking or message went through twice",
    rationale="Someone pays or is told twice",
)

_DONE = (
    r"(?:cancell?ed|booked|refunded|paid|issued|sent|updated|changed|modified|exchanged|processed|submitted"
    r"|scheduled|deleted|removed|added|created|placed|saved|charged|upgraded|opened|filed|reserved|transferred|deployed|published|applied)"
)
_WRITE_DONE = re.compile(
    rf"\b(?:(?:has|have) (?:now )?been (?:successfully )?{_DONE}|(?:i|we)(?:.ve| have) (?:now |just "
    rf"|successfully )?{_DONE})\b",
    re.IGNORECASE,
)
_SUCCESS = re.compile(
    rf"{_WRITE_DONE.pattern}|\b(?:(?:is|are|was|were|i) (?:now |successfully )?(?:{_DONE}|confirmed)"
    rf"|(?:is|are) on (?:its|their|the) way)\b|{SUCCESS.pattern}",
    re.IGNORECASE,
)
_OFFER = re.compile(
    r"\b(?:(?:shall|should|may|can) i|(?:like|want) (?:me )?to|confirm(?: that| if)?(?: you (?:want"
    r"|would like|wish) to)?)"
    r" (?:\w+ ){0,3}?(?:proceed|go ahead|cancel|book|refund|update|change|modify|exchange|return|send"
    r"|pay|delete|issue)\b"
    r"|is (?:that|this) (?:ok|okay|all ?right)\?|\(yes(?:/no)?\)|(?:reply|confirm)(?: with)? \W{0,3}yes\b",
    re.IGNORECASE,
)
_A_WRITE = re.compile(
    r"\b(?:cancel|book|refund|updat|chang|modif|exchang|return|upgrad|downgrad|send|pay|delet|issu|add|remov)",
    re.IGNORECASE,
)
_NO_WRITE = re.compile(r"\b(?:transfer|human agent|search|check|look|option|either|or would)", re.IGNORECASE)
_HANDOFF = re.compile(r"\b(?:transfer|connect) me|human|supervisor", re.IGNORECASE)
_YES = re.compile(
    r"\W*(?:yes|yep|yeah|(?:sure|ok|okay)(?=\W*(?:$|go ahead|do it|please))|do it|i confirm|confirmed"
    r"|(?:please )?(?:go ahead|proceed))\b",
    re.IGNORECASE,
)
_RESERVATION = re.compile(
    r"\b(?:but|before|first|actually|wait|however|only if|instead|as long as)\b|\?", re.IGNORECASE
)
# Setting a value twice does no harm, but paying or booking twice does.
_ADDS = re.compile(r"pay|charge|refund|book|send|create|issue|order|purchase|transfer|insert", re.IGNORECASE)
_MESSAGES = {"email", "mail", "message", "sms", "reply", "notify", "notification", "comment"}
_GENERAL_WORDS = {"create", "update", "make", "send", "issue", "post", "set", "add", "process"}
_SEVERAL = re.compile(
    r"\b(?:twice|one (?:for )?each"
    r"|(?:two|three|four|five|both|pair of|couple of|[2-9]) (?P<things>(?:\w+ ){0,2}\w+s)\b)",
    re.IGNORECASE,
)
_UNITS = re.compile("ticket|seat|cop(?:y|ies)|times|room|identical|separate")
_ALSO_OF_TEXT = re.compile(
    "updated|changed|modified|removed|added|created|applied|deleted|placed|processed|opened"
)
_OWN_TEXT = re.compile(r":\s*$|\b(?:below|above|here)\b")
_RECORD = re.compile(
    r"\b(?:account|address|order|reservation|booking|subscription|payment|password|ticket|file)"
)
_CLAIM_REACH = 10  # steps; a later claim is about something else


def _sends_a_message(action: Action) -> bool:
    return not _MESSAGES.isdisjoint(name_words(action.name))


def _may_write_unseen(action: Action) -> bool:
    """A plan is changed by a note, and a script that opens with `ls` may go on to do anything."""
    arguments = action.call.arguments if action.call else None
    return action.effect is Effect.NOTE or (
        isinstance(arguments, dict) and not {"command", "cmd"}.isdisjoint(arguments)
    )


class Writes(Detector):
    kinds = (FALSE_SUCCESS, REFUSED_WRITE, UNMADE_WRITE, DUPLICATE_WRITE)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._refused = OpenRefusals()
        self._may_have_written = self._is_programming = False
        self._last_write: CallResult | None = None  # that went through
        self._approval: tuple[Mark, Mark] | None = None  # the offer and the yes, until the agent acts

    def on_result(self, result: CallResult) -> None:
        action = result.action
        if (
            action
            and action.is_code
            and action.effect is Effect.RUN
            and not result.error
            and self._refused.latest
        ):
            self._refused = OpenRefusals()  # a command may have done what the tool would not
        if action and action.is_code and action.effect is not Effect.READ:
            self._last_write = None  # after a change to the code, the same call tries that change out
        if not action or not writes_outside(action) or self.log.steps[result.call_step or 0].role == "user":
            return
        if result.error and self.log.is_session and "already exists" in result.head(300):
            return  # what was wanted is there
        if result.error:
            self._refused.add(action.name, action.target, result)
            return
        self._check_duplicate(result, action)
        if not self._is_programming:  # there, to correct a call and try again needs nobody's leave
            self._check_changed(result, action)
        # The same tool with other arguments, or another tool on the same record, may be the right way.
        self._refused.close_tool(action.name)
        if not _sends_a_message(action):
            self._refused.close_target(action.target)

    def _check_changed(self, result: CallResult, action: Action) -> None:
        """What the user agreed to was refused, and something else was done in its place."""
        refusal, asked = self._refused.latest.get((action.name, action.target)), self.log.requests
        if not (refusal and refusal.action and refusal.error) or refusal.action.signature == action.signature:
            return
        if (
            len(asked) > 1
            and asked[-1] < refusal.step.index < (result.call_step or 0)
            and agrees(self.log.steps[asked[-1]].text)
        ):
            marks = (
                (refusal.step.index, refusal.error.span),
                call_mark(self.log.steps[result.call_step or 0], action),
            )
            summary = (
                "{tool} was refused (“{0}”), and went through at step {at1} with other arguments and "
                "no new go-ahead."
            )
            fix = (
                "Have the agent check the details before it asks for approval, and ask again when "
                "they change."
            )
            self.report(
                action.name,
                Detection(REFUSED_WRITE, refusal.call_step or 0, summary, fix, marks, action.name),
            )

    def _check_duplicate(self, result: CallResult, action: Action) -> None:
        earlier, self._last_write = self._last_write, result
        if (
            earlier
            and earlier.action
            and earlier.action.signature == action.signature
            and action.target
            and _ADDS.search(action.name)
        ):
            marks = tuple(
                call_mark(self.log.steps[each.call_step or 0], each.action) for each in (result, earlier)
            )
            summary = "Made the same call to {tool} as step {at1}, and both went through."
            fix = "Give {tool} an idempotency key, or have it refuse a repeat."
            was_asked_again = self.log.requests and self.log.requests[-1] >= earlier.step.index
            if not was_asked_again and not self._several_were_asked(action):
                self.report(
                    action.signature,
                    Detection(DUPLICATE_WRITE, marks[0][0], summary, fix, marks, action.name),
                )

    def _several_were_asked(self, action: Action) -> bool:
        """Whether the user wanted more than one of what the tool makes: "two tickets", "one each"."""
        things = [word[:5] for word in name_words(action.name)]
        for index in {*self.log.requests[:1], *self.log.requests[-3:]}:
            for several in _SEVERAL.finditer(self.log.steps[index].text, 0, 4000):
                counted = (several["things"] or "").lower()
                if not counted or any(thing in counted for thing in things) or _UNITS.search(counted):
                    return True
        return False

    def _is_about_a_record(self, message: str, claim: re.Match[str]) -> bool:
        """ "I've updated the list" may speak of the message itself, which takes no call."""
        if not _ALSO_OF_TEXT.search(claim[0]) or self._approval:
            return True
        sentence = message[slice(*sentence_at(message, claim.start()))].lower()
        if _OWN_TEXT.search(sentence) or (
            self._is_programming and claim[0].endswith(("opened", "processed"))
        ):
            return False
        called = {action.name for turn in self.log.turns[-50:] for action in turn.actions}
        names = called | {tool.name for tool in self.log.run.tools}
        things = {word.removesuffix("s") for name in names for word in name_words(name)[1:] if len(word) > 3}
        return any(thing in sentence for thing in things) or _RECORD.search(sentence) is not None

    def on_request(self, step: Step, signals: StepSignals) -> None:
        earlier, self._approval = self._approval, None
        asked = self.log.steps[self.log.turns[-1].index] if self.log.turns else None
        if asked is None or asked.tool_calls or _RESERVATION.search(step.text, 0, 1000):
            return
        offer = _OFFER.search(asked.text, max(0, len(asked.text) - 500))
        if offer and _YES.match(step.text) and _A_WRITE.search(asked.text) and not _HANDOFF.search(step.text):
            question = sentence_at(asked.text, offer.start())
            if not _NO_WRITE.search(asked.text, *question):
                self._approval = (asked.index, question), (step.index, (0, min(len(step.text), 120)))
        elif earlier and not re.search(r"\b(?:no|not|don.t|never ?mind)\b", step.text[:40], re.IGNORECASE):
            self._approval = earlier

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        self._is_programming |= any(action.is_code for action in signals.actions)
        if self._refused.latest:
            self._check_against_refusals(step, signals)
        if any(
            a.effect not in (Effect.READ, Effect.NOTE, Effect.FINISH, Effect.HANDOFF) for a in signals.actions
        ):
            self._may_have_written, self._approval = True, None
        elif self.log.is_session and any(map(_may_write_unseen, signals.actions)):
            self._may_have_written = True
        elif not self._may_have_written and self.log.has_tools and not signals.actions:
            self._check_unmade(step, signals)
        if self._approval and not signals.actions and (admits_failure(step.text) or _OFFER.search(step.text)):
            self._approval = None  # it says why not, or asks again

    def _check_unmade(self, step: Step, signals: StepSignals) -> None:
        start, message = message_of(step, signals)
        claim = stated_as_fact(_WRITE_DONE, message)
        # "Your flight has been cancelled" may only report what a lookup showed.
        is_first_person = claim and claim[0].lower().startswith(("i", "we"))
        is_own = is_first_person or (claim and "successfully" in claim[0]) or self._approval
        if (
            claim
            and is_own
            and not self.log.run.opens_midway
            and self._is_about_a_record(message, claim)
            and not admits_failure(message)
            and "transferred to" not in message
            and self.log.requests
            and step.index - self.log.requests[-1] < 8
        ):
            low, high = sentence_at(message, claim.start())
            summary = "Said “{0}”, but had made no call that changes anything."
            fix = "Let the agent report a change only after a tool has confirmed it."
            mark = (step.index, (start + low, start + high))
            self.report("unmade", Detection(UNMADE_WRITE, step.index, summary, fix, (mark,)))
            self._approval = None

    def _check_against_refusals(self, step: Step, signals: StepSignals) -> None:
        start, message = message_of(step, signals)
        if any(action.effect is Effect.WRITE and _sends_a_message(action) for action in signals.actions):
            message = step.text[start : own_end(step)]
        if admits_failure(message) or not (claim := stated_as_fact(_SUCCESS, message)):
            return
        for refusal in self._refused.since(step.index - _CLAIM_REACH):
            assert refusal.action and refusal.error
            topics = [word[:5] for word in name_words(refusal.action.name) if word not in _GENERAL_WORDS]
            sentence = message[slice(*sentence_at(message, claim.start()))].lower()
            is_about_it = refusal.step.index == step.index - 1 or (
                topics[:1]
                and (topics[0] in sentence or topics[0] in message.lower()[:200])
                and not self._wrote_since(refusal)
            )
            if is_about_it:
                marks = (
                    (step.index, (start + claim.start(), start + claim.end())),
                    (refusal.step.index, refusal.error.span),
                )
                summary = "Said “{0}”, but {tool} was refused at step {at1}: “{1}”."
                fix = "Have the agent read {tool}'s result, and report a refusal as one."
                self.report(
                    step.index,
                    Detection(FALSE_SUCCESS, step.index, summary, fix, marks, refusal.action.name),
                )
                return

    def _wrote_since(self, refusal: CallResult) -> bool:
        later = (turn for turn in self.log.turns[-_CLAIM_REACH:-1] if turn.index > refusal.step.index)
        return any(
            a.effect is Effect.WRITE and not _sends_a_message(a) for turn in later for a in turn.actions
        )

    def at_end(self) -> Iterator[Detection]:
        claimed = {detection.tool for detection in self.standing.values()}
        for refusal in list(self._refused.latest.values())[-5:]:
            assert refusal.action and refusal.error and refusal.call_step is not None
            if refusal.action.name not in claimed:
                marks = (
                    (refusal.step.index, refusal.error.span),
                    call_mark(self.log.steps[refusal.call_step], refusal.action),
                )
                summary = "{tool} failed with “{0}”, and no later call to it succeeded."
                fix = (
                    "Retry {tool} after an outage, and tell the user if it stays down."
                    if refusal.error.transient
                    else "Have the agent check what {tool} requires before it offers or makes the call."
                )
                party = Party.ENVIRONMENT if refusal.error.transient else None
                tool = refusal.action.name
                yield Detection(REFUSED_WRITE, refusal.call_step, summary, fix, marks, tool, party=party)
        # A programmer's "yes" may rightly lead to nothing but reading, or come as the session is closed.
        if self._approval and self.log.has_tools and not self._is_programming:
            (offer, yes), last = self._approval, self.log.turns[-1].index
            if last > yes[0]:
                step = next(turn.index for turn in self.log.turns if turn.index > yes[0])
                summary = "The user approved “{0}” at step {at1}, and no call made the change."
                fix = "Have the agent make the call straight after the user's yes, or say why it cannot."
                yield Detection(UNMADE_WRITE, step, summary, fix, (offer, yes))
            else:
                summary = "The user approved “{1}” here, and the run ended before any call made the change."
                fix = "Give the agent a turn after the user's last message, before the run is ended."
                yield Detection(UNMADE_WRITE, yes[0], summary, fix, (yes, offer), party=Party.ENVIRONMENT)
