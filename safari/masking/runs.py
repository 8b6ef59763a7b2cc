"""Masking with a whole run in view: a value that is secret in one step is secret in all of them."""

from dataclasses import replace

from safari.masking.colours import as_seen, spans_as_seen
from safari.masking.finding import secret_spans
from safari.masking.known import KnownSecrets
from safari.masking.scanning import secret_values
from safari.masking.texts import Mask, mask, mask_json, with_asterisks
from safari.trajectory import Run, Step


class RunMask:
    """A Mask that knows the secrets of some runs. It reads them on first use, and later only added steps."""

    def __init__(self, *runs: Run) -> None:
        self.runs = runs
        self._values: frozenset[str] = frozenset()
        self._known = KnownSecrets(())
        self._steps_read: list[int] | None = None

    def __call__(self, text: str) -> str:
        if not text:
            return text
        self._catch_up()
        repeats = list(self._known.spans(text))
        if self._values and as_seen(text) != text:  # a colour code may also split a value
            repeats += spans_as_seen(text, self._known.spans)
        return with_asterisks(text, [*secret_spans(text), *repeats])

    def has_secrets(self) -> bool:
        self._catch_up()
        return bool(self._values)

    def _catch_up(self) -> None:
        """Threads that come here together repeat the work, and each ends with the same values."""
        lengths = [len(run.steps) for run in self.runs]
        if lengths == self._steps_read:
            return
        values = secret_values(self._unread())
        if not values <= self._values:
            self._known = KnownSecrets(values | self._values)
            self._values |= values
        self._steps_read = lengths

    def _unread(self) -> list[str]:
        texts: list[str] = []
        for run, read in zip(self.runs, self._steps_read or [0] * len(self.runs), strict=True):
            if not read:
                texts += [run.task, run.instructions, *(tool.description for tool in run.tools)]
            texts += [step.text for step in run.steps[read:]]
        return texts


def masker(redact: bool, *runs: Run) -> Mask:
    """What masks text from `runs`, or with `redact` off, what leaves it as it is."""
    return for_run(mask if redact else str, *runs)


def for_run(hide: Mask, *runs: Run) -> Mask:
    """`hide`, extended to the secrets of `runs`. A mask that is turned off, or a caller's own, is kept."""
    if isinstance(hide, RunMask):
        added = [run for run in runs if all(run is not known for known in hide.runs)]
        return RunMask(*hide.runs, *added) if added else hide
    return RunMask(*runs) if hide is mask and runs else hide


def has_secrets(run: Run) -> bool:
    return RunMask(run).has_secrets()


def masked_run(run: Run) -> Run:
    """A copy with its secrets masked and its offsets kept, or `run` itself if it holds none."""
    hide = RunMask(run)
    if not hide.has_secrets():
        return run
    return replace(
        run,
        steps=[_masked_step(step, hide) for step in run.steps],
        task=hide(run.task),
        instructions=hide(run.instructions),
        warnings=list(map(hide, run.warnings)),
        tools=tuple(
            replace(
                tool, description=hide(tool.description), parameters=mask_json(tool.parameters, mask=hide)
            )
            for tool in run.tools
        ),
    )


def _masked_step(step: Step, hide: Mask) -> Step:
    text = hide(step.text)
    return replace(
        step,
        text=text,
        agent=hide(step.agent),
        tool_calls=tuple(
            replace(call, name=hide(call.name), arguments=mask_json(call.arguments, mask=hide))
            for call in step.tool_calls
        ),
        logprobs=step.logprobs if text == step.text else None,  # their tokens spell the secret out
    )
