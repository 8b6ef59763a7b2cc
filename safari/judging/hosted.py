"""A rubric's questions put to a language model, each on its own and several at a time."""

import threading
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing.pool import ThreadPool

from safari.errors import UsageError
from safari.judging.asking import read_answer, reply_room
from safari.judging.question_assignment import QuestionAssignment, QuestionLoop
from safari.judging.rubric import Question, Rubric
from safari.judging.subject import may_fit, whole_text
from safari.judging.verdicts import Answer, CostEstimate, Judgement, majority, unknown
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, Tokens, UserTurn
from safari.llm.structured import Unusable, ask_and_correct
from safari.llm.usage import Usage
from safari.resources import prompt
from safari.toolbox.view import RunView

_USUAL_REPLY = 150  # tokens
_USUAL_TURNS = 6


class HostedJudge:
    """Judges one run. A text that fits the window is sent whole, and a longer one is read through tools."""

    def __init__(self, view: RunView, rubric: Rubric, client: Client, votes: int, max_turns: int) -> None:
        self.view, self.rubric, self.client = view, rubric, client
        self.votes, self.max_turns = votes, max_turns
        self._text = whole_text(view) if may_fit(view.run, client.window) else None
        self._usage, self._used_tools = Usage(), False

    def judge(self, concurrency: int) -> Judgement:
        failed = threading.Event()

        def ballot(question: Question, vote: int) -> Answer:
            if failed.is_set():  # another question's provider error is being raised: don't wait for it again
                return unknown(question, "unfinished", "Not asked.")
            try:
                return self._ask_whole(question, vote) or self._ask_with_tools(question, vote)
            except BaseException:
                failed.set()
                raise

        tasks = list(product(self.rubric.questions, range(self.votes)))
        with ThreadPool(min(concurrency, len(tasks))) as pool:  # daemon threads: Ctrl-C stops the spending
            ballots = pool.starmap(ballot, tasks, chunksize=1)
        starts = range(0, len(ballots), self.votes)
        return self._judgement(tuple(majority(ballots[start : start + self.votes]) for start in starts))

    def estimate(self) -> Judgement:
        calls = sent = 0
        for question in self.rubric.questions:
            if request := self._whole_request(question, 0):
                turns, size = 1, self.client.size(request)
            else:
                loop, turns = self._loop(question, 0), min(_USUAL_TURNS, self.max_turns)
                size = self.client.size(loop.first_request()) + loop.window.one_result * (turns - 1) // 2
                size = min(size, loop.window.prompt)
            calls, sent = calls + turns * self.votes, sent + turns * size * self.votes
        # Priced a call at a time, as very long prompts have a higher rate.
        price = self.client.price(Tokens(sent // calls, _USUAL_REPLY))
        return self._judgement((), CostEstimate(calls, sent, calls * _USUAL_REPLY, price and price * calls))

    def _judgement(self, answers: tuple[Answer, ...], estimate: CostEstimate | None = None) -> Judgement:
        judgement = Judgement(answers, self.client.settings.model, usage=self._usage, estimate=estimate)
        return replace(judgement, reading="toolbox") if self._used_tools else judgement

    def _whole_request(self, question: Question, vote: int) -> Request | None:
        """None where the text would leave less than half the usual room for a reply."""
        if self._text is None:
            return None
        system = prompt("judge/system", rubric=self.rubric, long_question=None)
        text = prompt("judge/question", text=self._text, question=question)
        is_asked_again = len(self.rubric.questions) * self.votes > 1
        message = (
            UserTurn.sharing(self._text, text.removeprefix(self._text)) if is_asked_again else UserTurn(text)
        )
        request = Request(system, (message,), sample=vote)
        wanted, room = reply_room(self.client), self.client.window - self.client.size(request)
        return replace(request, max_output_tokens=min(wanted, room)) if room >= wanted // 2 else None

    def _ask_whole(self, question: Question, vote: int) -> Answer | None:
        """None where the text does not fit, by our count or by the provider's."""
        if not (request := self._whole_request(question, vote)):
            return None
        try:
            read = partial(read_answer, self.view, question)
            answer = ask_and_correct(self.client, request, self._usage, read)
        except ContextOverflow:
            return None
        except BudgetSpent as spent:
            return unknown(question, "budget", f"The budget is spent: {spent}.")
        return unknown(question, answer.cause, answer.problem) if isinstance(answer, Unusable) else answer

    def _ask_with_tools(self, question: Question, vote: int) -> Answer:
        try:
            loop = self._loop(question, vote)
        except UsageError as error:  # the window is too small for tools; shorter texts may still fit it
            return unknown(question, "too_long", f"The text does not fit, and {error}.")
        return loop.answer()

    def _loop(self, question: Question, vote: int) -> QuestionLoop:
        self._used_tools = True
        asked = QuestionAssignment(self.view, self.rubric, question)
        return QuestionLoop(asked, self.view, self.client, self._usage, max_turns=self.max_turns, sample=vote)
