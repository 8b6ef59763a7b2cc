"""Putting the planned prompts to a model, and reading the behaviour off its replies."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from safari.bench.shots import analysis, design
from safari.bench.shots.material import Material
from safari.bench.shots.result import Omission, ShotsBenchmark, ShotsCell
from safari.errors import InputError, ProviderError, UsageError
from safari.judging.asking import reply_room
from safari.judging.engine import JudgeSettings, judge
from safari.judging.rubric import assemble
from safari.judging.subject import pair
from safari.judging.verdicts import MAX_UNKNOWN, CostEstimate, Judgement
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, ContextOverflow, CutReply, Request, Tokens
from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK, Mask
from safari.text.excerpts import one_line
from safari.toolbox.search import compile_pattern
from safari.toolbox.view import BadCall

_FEWEST_ANSWERS = 40
_FEW_PROBES = 8
_REPLY_TOKENS = 1024  # to start with: the client asks again with more for a reply that is cut


@dataclass(frozen=True, kw_only=True)
class ShotsSettings:
    match: str | None = None
    question: str | None = None
    counts: Sequence[int] | None = None
    calls: int = design.CALLS
    seed: int = 0
    concurrency: int = 8
    mask: Mask = DEFAULT_MASK

    def __post_init__(self) -> None:
        if (self.match is None) == (self.question is None):
            raise UsageError("name the behaviour with either --match REGEX or -q 'A yes/no question?'")


class _Call(NamedTuple):
    context: int
    probe: int
    prompt: int  # the same for calls with the same text
    request: Request


class _Outcome(NamedTuple):
    answer: bool | Omission
    text: str  # the reply, or why there is no answer


class Study:
    """Checks the options and plans the calls. Only `run` sends anything."""

    def __init__(self, material: Material, client: Client, options: ShotsSettings) -> None:
        self.material, self.client, self.options = material, client, options
        self._usage, self._warnings = Usage(), [*material.warnings]
        self._rubric = None if options.question is None else assemble(None, [options.question])
        try:  # with case, unlike a search: APPROVED is not meant to match "not approved"
            self._pattern = None if options.match is None else compile_pattern(f"(?-i){options.match}")
        except BadCall as error:
            raise UsageError(f"--match: {error}") from None
        self._reply_tokens = client.settings.max_output_tokens or reply_room(client, _REPLY_TOKENS)
        self.contexts = self._contexts_that_fit()
        self.calls = self._calls()

    def _contexts_that_fit(self) -> list[design.Context]:
        material, options, window = self.material, self.options, self.client.window
        usual_probe = sorted(material.probes, key=len)[len(material.probes) // 2]
        for most in range(design.MOST_EXAMPLES, 0, -1):
            counts = design.default_counts(material.sizes, most) if options.counts is None else options.counts
            contexts = design.plan(material.sizes, len(material.probes), counts, options.calls, options.seed)
            size = max(self.client.size(material.request(one, usual_probe, 0)) for one in contexts)
            if size + self._reply_tokens <= window:
                if most < design.MOST_EXAMPLES:
                    self._warnings.append(f"the window holds no more than {most} of each kind of example")
                return contexts
            if options.counts is not None:
                break
        raise InputError(
            f"with {max(counts)} of each kind, a prompt of {size:,} tokens and a reply of "
            f"{self._reply_tokens:,} do not fit the window of {window:,} (--context-window): "
            "use fewer or shorter examples"
        )

    def _calls(self) -> list[_Call]:
        """Few examples make few distinct prompts. A repeat is numbered, or the cache would answer it."""
        prompts: dict[Request, int] = {}
        repeats: Counter[int] = Counter()
        calls = []
        for index, context in enumerate(self.contexts):
            for probe in context.probes:
                request = self.material.request(context, self.material.probes[probe], self._reply_tokens)
                prompt = prompts.setdefault(request, len(prompts))
                calls.append(_Call(index, probe, prompt, replace(request, sample=repeats[prompt])))
                repeats[prompt] += 1
        if (used := len({call.probe for call in calls})) < len(self.material.probes):
            self._warnings.append(f"a sample of {used} probes is used; more --calls would use more")
        return calls

    def estimate(self) -> ShotsBenchmark:
        """Replies are taken to be as long as a typical example's."""
        outputs = sorted((reply.text for kind in self.material.examples for _, reply in kind), key=len)
        reply, count = outputs[len(outputs) // 2], len(self.calls)
        sent = sum(self.client.size(call.request) for call in self.calls) // count
        written = self.client.count(reply)
        parts = [CostEstimate(1, sent, written, self.client.price(Tokens(sent, written)))]
        if judging := self._rubric and self._judge(self.calls[0], reply, dry_run=True).estimate:
            parts.append(judging)
        estimate = CostEstimate(
            count * sum(part.calls for part in parts),
            count * sum(part.input_tokens for part in parts),
            count * sum(part.output_tokens for part in parts),
            None if parts[0].cost is None else count * sum(part.cost or 0.0 for part in parts),
        )
        return replace(self._tally([], Counter()), estimate=estimate)

    def run(self, advance: Callable[[], None] = lambda: None) -> ShotsBenchmark:
        """Raises ProviderError if the provider's failures leave no answer at all."""
        observations, left_out, texts = [], Counter[Omission](), dict[bool | Omission, str]()
        with ThreadPool(self.options.concurrency) as pool:  # daemon threads: Ctrl-C stops the spending
            for call, (answer, text) in zip(self.calls, pool.imap(self._ask, self.calls), strict=True):
                if isinstance(answer, bool):
                    observations.append(analysis.Observation(call.context, call.probe, call.prompt, answer))
                else:
                    left_out[answer] += 1
                texts.setdefault(answer, text)
                advance()
        texts = {answer: one_line(self.material.mask(text), 300) for answer, text in texts.items()}
        if "failed" in left_out and not observations:
            raise ProviderError(texts["failed"])
        self._warnings += [
            f"left out as {why}: {count:,}, such as: {texts[why]}" for why, count in left_out.items()
        ]
        if len(seen := {one.yes for one in observations}) == 1:
            self._warnings.append(
                f"{'every' if True in seen else 'no'} reply shows the behaviour: check the probes, "
                f"and the question or the pattern (it is case-sensitive). One reply was: {texts[seen.pop()]}"
            )
        return self._conclude(observations, left_out)

    def _ask(self, call: _Call) -> _Outcome:
        try:
            reply = self.client.complete(call.request, self._usage, keep=lambda reply: reply.stop == "end")
            if reply.stop == "refusal":
                return _Outcome("refused", reply.text or "no reason was given")
            if reply.stop == "length":
                return _Outcome("cut", reply.reason if isinstance(reply, CutReply) else reply.text)
            if not reply.text.strip():
                return _Outcome("empty", "the reply has no text")
            if self._pattern:
                return _Outcome(
                    bool(self._pattern.search(reply.text.encode(errors="replace").decode())), reply.text
                )
            (answer,) = self._judge(call, self.material.mask(reply.text)).answers
        except ContextOverflow as error:
            return _Outcome("too_long", str(error))
        except BudgetSpent as error:
            return _Outcome("budget", str(error))
        except ProviderError as error:
            return _Outcome("failed", str(error))
        if answer.verdict == "unknown":
            return _Outcome("budget" if answer.cause == "budget" else "undecided", answer.explanation)
        return _Outcome(answer.verdict == "yes", reply.text)

    def _judge(self, call: _Call, reply: str, *, dry_run: bool = False) -> Judgement:
        """The judge does not see the examples, which could sway it as they do the model."""
        assert self._rubric
        subject = pair(self.material.probes[call.probe], reply, self.material.system)
        options = JudgeSettings(mask=self.options.mask, dry_run=dry_run)
        judgement = judge(subject, self._rubric, self.client, options)
        self._usage.add(judgement.usage or Usage())
        return judgement

    def _tally(
        self, observations: Sequence[analysis.Observation], left_out: Counter[Omission]
    ) -> ShotsBenchmark:
        def by_counts(calls: Iterable[_Call | analysis.Observation]) -> Counter[tuple[int, int]]:
            return Counter(self.contexts[call.context].counts for call in calls)

        planned, answers = by_counts(self.calls), by_counts(observations)
        yes = by_counts(one for one in observations if one.yes)
        return ShotsBenchmark(
            cells=[ShotsCell(*both, planned[both], answers[both], yes[both]) for both in sorted(planned)],
            probes=len({call.probe for call in self.calls}),
            answers=len(observations),
            left_out=dict(left_out),
            model=self.client.settings.model,
            usage=self._usage.to_json(),
            warnings=[*self._warnings],
        )

    def _conclude(
        self, observations: Sequence[analysis.Observation], left_out: Counter[Omission]
    ) -> ShotsBenchmark:
        result, counted = self._tally(observations, left_out), analysis.informative(observations)
        if reason := _why_inconclusive(result, len(counted)):
            return replace(result, status="inconclusive", reason=reason)
        study = analysis.Analysis(self.contexts, counted)
        tests = study.tests()
        hypothesis, is_clear = analysis.hypothesis_of(tests)
        if len({one.yes for one in counted}) == 1:
            is_clear = False  # the warning about it is already there
        elif not is_clear:
            result.warnings.append(f"{hypothesis} fits best, but the evidence is weak: add probes or --calls")
        if result.probes < _FEW_PROBES:
            result.warnings.append(
                f"with under {_FEW_PROBES} probes, the result may not hold for other requests"
            )
        result = replace(result, hypothesis=hypothesis, weak=not is_clear, tests=tests)
        return replace(result, order=analysis.order_effect_of(tests), effects=study.effects())


def _why_inconclusive(result: ShotsBenchmark, counted: int) -> str | None:
    lost = sum(result.left_out.values())
    if "budget" in result.left_out:
        return f"The budget ran out after {result.answers:,} answers. A rerun goes on from the cache."
    if lost > MAX_UNKNOWN * (lost + result.answers):
        return f"{lost:,} of {lost + result.answers:,} calls gave no answer, which could bias the rest."
    if thin := next((cell for cell in result.cells if 2 * cell.answers < cell.planned), None):
        return f"Most calls with {thin.first} first and {thin.second} second examples gave no answer."
    if counted < _FEWEST_ANSWERS:
        return f"Too few independent answers ({counted} of {_FEWEST_ANSWERS}): add probes or examples."
    return None
