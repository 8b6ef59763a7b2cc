"""What a user's later message does, by its English wording: answer, correct, or ask for something new."""

import re

from safari.text.words import STOP_WORDS, word_set, words

_PLEASANTRIES = re.compile(
    r"(?:(?:thanks?(?: you)?(?: a lot| so much| very much)?(?: for (?:your|the) help)?|thx|ok(?:ay)?|k|lgtm"
    r"|great|good(?: job| work)?|nice(?: work)?|perfect|cool|fine|awesome|excellent|alright|done"
    r"|hmm+|ah|oh|well|sorry|please|(?:looks|sounds) (?:good|great|right)"
    r"|(?:now )?(?:that|it) (?:works|worked)(?: now)?)\b(?!-)|\W)*",
    re.IGNORECASE,
)
# Each of these is matched at the start of a message, after its pleasantries.
_ANSWER = re.compile(
    r"(?:y|yes|yeah|yep|yup|sure|n|no|nope|agreed|approved|confirmed|exactly|oui|ja|s[ií])(?:[\s,.!:;]|\Z)"
    r"|(?:go (?:ahead|on|for it|with)|do (?:it|that|so|both)|let.s (?:do (?:it|that)|go)|keep going|carry on"
    r"|try again|option \w|the (?:first|second|third|last|other) (?:one|option)"
    r"|I (?:agree|approve|confirm|allow)|that.s (?:all|it|fine|right))\b"
    r"|(?:proceed|continue|retry)(?:\Z|[^\w ]| (?:with|from|where|please|and|to|the|your|it|now|\w+ing)\b)"
    r"|(?:go|both|stop|resume|clear|exit|quit|bye|\d+|[a-e])\W*\Z",
    re.IGNORECASE,
)
_GO_ON = re.compile(
    r"(?:yes\W+)?(?:you can )?(?:continue|go on|go ahead|keep going|carry on|proceed|resume)"
    r"(?: (?:from )?where you (?:left off|were|stopped))?(?:,? (?:please|now))?\W*",
    re.IGNORECASE,
)
_APPROVAL = re.compile(r"\b(?:ok|okay|work(?:s|ed)|good|great|perfect|thanks?|lgtm)\b", re.IGNORECASE)
_CORRECTION = re.compile(
    r"(?:wait|hold on|stop(?=[,.!])|but|actually|instead|wrong|not (?:that|this|quite|like|there|working)"
    r"|are you sure|same (?:error|problem|issue|thing)|why did(?:n.t)? you"
    r"|I (?:meant|said|asked|told you|was talking|didn.t (?:ask|mean|say))"
    r"|you (?:forgot|missed|broke|didn.t|did not|haven.t|have not|were|shouldn.t|should not)"
    r"|(?:[\w']+ ){0,3}still"
    r"|(?:it|that|this)(?:.s| is| was| does| did| should)?(?: not|n.t| wrong| only| fails| failed| broke)"
    r")\b",
    re.IGNORECASE,
)
# It says that the agent did wrong, wherever in the message's opening it stands.
_REPROACH = re.compile(
    r"\b(?:I (?:meant|said|(?:already |just )?(?:asked|told)|was talking"
    r"|(?:didn.t|did not|never) (?:ask|mean|say))"
    r"|not what I|why (?:did|do|are|would|have)(?:n.t)? you|are you sure|how many times"
    r"|you(?:.ve|.re| have| are)? (?:just |also |still )?(?:forgot|missed|broke|broken|ignored|deleted|didn.t"
    r"|did not|haven.t|have not|weren.t|were supposed|shouldn.t|should(?: not| have|.ve)|keep|not supposed)"
    r"|(?:revert(?:ed)?|undo|roll back) (?:that|this|it|those|these|your|what)|put (?:it|that|them) back)\b",
    re.IGNORECASE,
)
# It turns the agent from its course, at the start of a message.
_VETO = re.compile(
    r"(?:(?:no|nope)\b(?![\s,]*(?:thank|need|problem|worries|more|that.s (?:all|it|fine)))"
    r"|wait|hold on|stop|wrong|not (?:that|this|quite|like|there)|undo|revert"
    r"|(?:don.t|do not|never)(?! (?:forget|worry|mind|bother))"
    r"|(?:always )?use .{1,60}\b(?:not|instead|rather))\b",
    re.IGNORECASE,
)
_PLAIN_NO = re.compile(r"(?:no|nope)\b(?!.{0,80}\b(?:wrong|instead|never|, not)\b)", re.IGNORECASE)
# It says that the result is not right.
_COMPLAINT = re.compile(
    r"\b(?:(?:do|does|did|is|are|was|wo|still)(?:n.t| not) (?:\w+ )?(?:work|show|appear|display|render"
    r"|updat|load|build|compil|pass|fix|chang|correct|right|appropriate|visible|there)\w*"
    r"|(?:it|that|this).s not|(?:can.t|cannot|don.t|do not) see|still (?!need|want|to )\w+|no longer"
    r"|nothing (?:happen|chang)\w+|same (?:error|problem|issue|bug)"
    r"|wrong|incorrect|broken?|breaks|bugged|buggy"
    r"|(?:it|that|this|tests?|build) (?:now )?(?:fail|crash)\w*|(?:is|are) (?:now )?(?:failing|missing)"
    r"|(?:get|got|getting|see|seeing) (?:\w+ ){0,2}(?:error|exception|warning)s?|works? but"
    r"|(?:it|that|this) should(?: not|n.t)|should .{1,80}(?:, not|instead))\b",
    re.IGNORECASE,
)
# A complaint that is part of an order, as in "Fix the broken link", describes further work.
_ORDER = re.compile(
    r"(?:(?:also|and|then|can you|could you|let.s|please),? )*(?:add|fix|create|write|implement|update|remove"
    r"|make|commit|push|run|check|review|find|investigate|explain|show|ensure|handle|refactor|rename|if|when)\b",
    re.IGNORECASE,
)
_NEW_TOPIC = re.compile(
    r"(?:now|next|new (?:task|question|request|topic)|(?:another|one more) (?:task|question|thing)"
    r"|unrelated|separately|moving on|different \w+|(?:forget|drop|leave) (?:it|that)|never ?mind)\b",
    re.IGNORECASE,
)
_NOW_IT = re.compile(r"now,? (?:it|I|the)\b", re.IGNORECASE)  # "Now it fails" is no new topic
_OFFER_OF_MORE = re.compile(
    r"(?:any|some)thing else|what(?:.s| is)? next|what would you like|can I help", re.IGNORECASE
)
_ASKS = re.compile(r"\?(?!\w)|？|\bplease (?:provide|confirm|tell|share|choose|specify)\b", re.IGNORECASE)
_OPEN_QUESTION = re.compile(
    r"\b(?:which|what|where|who|how|or|provide|tell me|share|choose|specify|clarify)\b", re.IGNORECASE
)
_QUESTION_REACH = 600  # a question further from the end of a reply is not waiting for an answer
_OPENING = 300
_STEM = 5  # letters by which "commit" and "committing" are one word
_MOST_FOR_AN_ANSWER = 8  # words, apart from the commonest
_FEWEST_FOR_A_TOPIC = 3


def _gist(text: str) -> str:
    opening = text[:_OPENING]
    pleasantries = _PLEASANTRIES.match(opening)
    return opening[pleasantries.end() if pleasantries else 0 :].rstrip()


def is_reaction(text: str) -> bool:
    """Thanks, a yes or no, a prompt to go on, or a complaint about what was just done."""
    gist = _gist(text)
    return not gist or bool(_ANSWER.match(gist) or _CORRECTION.match(gist))


def waves_on(text: str) -> bool:
    """Whether it says no more than "continue" or "ok, now it works"."""
    gist = _gist(text)
    return bool(_GO_ON.fullmatch(gist) if gist else _APPROVAL.search(text))


def corrects(text: str, was_asked: bool) -> bool:
    """Whether it says that the work just done was wrong. A "no" to the agent's own question does not."""
    gist = " ".join(_gist(text).replace("’", "'").split())
    if _REPROACH.search(gist):
        return True
    if _VETO.match(gist) and not (was_asked and _PLAIN_NO.match(gist)):
        return True
    is_further_work = _ORDER.match(gist) or (changes_topic(text) and not _NOW_IT.match(gist))
    return not is_further_work and bool(_COMPLAINT.search(gist))


def opens_politely(text: str) -> bool:
    """With thanks, praise or an "oh", which answer what went before."""
    pleasantries = _PLEASANTRIES.match(text, 0, _OPENING)
    return bool(pleasantries and words(pleasantries[0]))


def changes_topic(text: str) -> bool:
    """Whether it says so itself: "Now ...", "Forget that"."""
    return bool(_NEW_TOPIC.match(_gist(text)))


def closing_question(reply: str) -> str:
    """The lines near the end of an agent's reply that ask the user something, if there are any."""
    return "\n".join(line for line in reply[-_QUESTION_REACH:].splitlines() if _ASKS.search(line))


def answers(text: str, question: str) -> bool:
    """Anything brief may answer "which one?". An offer is answered only by taking up its words."""
    if not question or _OFFER_OF_MORE.search(question):
        return False
    topic = _topic(text)
    shared = topic & _topic(question)
    if _OPEN_QUESTION.search(question):
        return bool(shared) or len(topic) <= _MOST_FOR_AN_ANSWER
    return 2 * len(shared) >= len(topic)


def is_unrelated(text: str, earlier: str) -> bool:
    """Whether it has a topic of its own, with no word in common with the earlier text."""
    topic = _topic(text)
    return len(topic) >= _FEWEST_FOR_A_TOPIC and topic.isdisjoint(word[:_STEM] for word in words(earlier))


def _topic(text: str) -> set[str]:
    return {word[:_STEM] for word in word_set(text) - STOP_WORDS}
