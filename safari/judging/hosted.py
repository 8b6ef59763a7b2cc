"""A rubric's questions put to a language model, each on its own and several at a time."""

import threading
from dataclasses import dataclass, replace
from itertools import product
from multiprocessing.pool import ThreadPool

from safari.errors import UsageError
from safari.judging.asking import ask_directly, question_request
from safari.judging.question_assignment import QuestionAssignment, QuestionLoop
from safari.judging.rubric import Question, Rubric
from safari.judging.subject import length, whole_text
from safari.judging.verdicts import Answer, CostEstimate, Judgement, majority, unknown
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, Tokens
from safari.llm.usage import Usage
from safari.toolbox.view import RunView

_MOST_CHARACTERS_A_TOKEN = 8
_USUAL_REPLY = 150
_USUAL_TURNS = 6


@dataclass(frozen=True)
class HostedJudge:
    """One run before one model."""

    view: RunView
    rubric: Rubric
    client: Client
    votes: int
    max_turns: int

    def judge(self, concurrency: int) -> Judgement:
        usage, text = Usage(), self._text()
        in_toolbox, failed = threading.Event(), threading.Event()

        def ballot(question: Question, vote: int) -> Answer:
            if failed.is_set():  # the provider's error is on its way up: don't wait for it again
                return unknown(question, "unfinished", "Not asked.")
            try:
                if answer := self._ask_whole(text, question, vote, usage):
                    return answer
                in_toolbox.set()
                return self._ask_with_tools(question, vote, usage)
            except BaseException:
                failed.set()
                raise

        tasks = list(product(self.rubric.questions, range(self.votes)))
        with ThreadPool(min(concurrency, len(tasks))) as pool:  # daemon threads: Ctrl-C stops the spending
            ballots = pool.starmap(ballot, tasks, chunksize=1)
        return Judgement(
            tuple(
                majority(ballots[start : start + self.votes]) for start in range(0, len(ballots), self.votes)
            ),
            self.client.settings.model,
            reading="toolbox" if in_toolbox.is_set() else "whole",
            usage=usage,
        )

    def estimate(self) -> Judgement:
        text, calls, sent, in_toolbox = self._text(), 0, 0, False
        for question in self.rubric.questions:
            if request := self._whole_request(text, question, 0):
                turns, size = 1, self.client.size(request)
            else:
                loop, in_toolbox = self._loop(question, 0, Usage()), True
                turns = min(_USUAL_TURNS, self.max_turns)
                size = self.client.size(loop.first_request()) + loop.window.one_result * (turns - 1) // 2
                size = min(size, loop.window.prompt)
            calls, sent = calls + turns * self.votes, sent + turns * size * self.votes
        # Priced a call at a time, as very long prompts have a higher rate.
        price = self.client.price(Tokens(sent // calls, _USUAL_REPLY))
        return Judgement(
            (),
            self.client.settings.model,
            reading="toolbox" if in_toolbox else "whole",
            usage=Usage(),
            estimate=CostEstimate(calls, sent, calls * _USUAL_REPLY, price and price * calls),
        )

    def _text(self) -> str | None:
        is_hopeless = length(self.view.run) > self.client.window * _MOST_CHARACTERS_A_TOKEN
        return None if is_hopeless else whole_text(self.view)

    def _whole_request(self, text: str | None, question: Question, vote: int) -> Request | None:
        if text is None:
            return None
        request = question_request(self.client, self.rubric, text, question, vote)
        room = self.client.window - self.client.size(request)
        if room < request.max_output_tokens // 2:
            return None
        return replace(request, max_output_tokens=min(request.max_output_tokens, room))

    def _ask_whole(self, text: str | None, question: Question, vote: int, usage: Usage) -> Answer | None:
        """None where the text does not fit, by our count or by the provider's."""
        request = self._whole_request(text, question, vote)
        try:
            return ask_directly(self.client, request, usage, self.view, question) if request else None
        except ContextOverflow:
            return None
        except BudgetSpent as spent:
            return unknown(question, "budget", f"The budget is spent: {spent}.")

    def _ask_with_tools(self, question: Question, vote: int, usage: Usage) -> Answer:
        try:
            loop = self._loop(question, vote, usage)
        except UsageError as error:  # the window is too small for tools; shorter texts may still fit it
            return unknown(question, "too_long", f"The text does not fit, and {error}.")
        return loop.answer()

    def _loop(self, question: Question, vote: int, usage: Usage) -> QuestionLoop:
        inquiry = QuestionAssignment(self.view, self.rubric, question)
        return QuestionLoop(inquiry, self.view, self.client, usage, max_turns=self.max_turns, sample=vote)
