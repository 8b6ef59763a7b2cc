"""The user's examples, probes and system prompt, read and masked, and the requests made of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO
from os import PathLike, fspath
from typing import Any

from safari.bench.shots.design import Context
from safari.llm.messages import Reply, Request, UserTurn, repaired
from safari.masking import Mask
from safari.optimizing.trials import context_in
from safari.readers import ReadOptions
from safari.readers.bytes.records import Record, looks_like_json, read_records
from safari.readers.bytes.source import Source
from safari.readers.bytes.tables import find_header
from safari.readers.bytes.unpacking import open_text
from safari.readers.formats import pairs
from safari.readers.loading import runs_among
from safari.trajectory import Run

Rows = str | PathLike[str] | Iterable[Mapping[str, Any] | str]
Example = tuple[UserTurn, Reply]


@dataclass(frozen=True)
class Material:
    examples: tuple[list[Example], list[Example]]  # of the first and of the second kind
    probes: list[str]
    system: str
    mask: Mask
    warnings: list[str]

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.examples[0]), len(self.examples[1])

    def request(self, context: Context, probe: str, reply_tokens: int) -> Request:
        """The examples are earlier turns of the conversation, with no words of ours around them."""
        turns = (turn for kind, index in context.shots for turn in self.examples[kind][index])
        return Request(self.system, (*turns, UserTurn(probe)), max_output_tokens=reply_tokens)


def read_material(first: Rows, second: Rows, probes: Rows, system: str, mask: Mask) -> Material:
    warnings: list[str] = []
    given = {"first": first, "second": second, "probes": probes}
    first_runs, second_runs, probe_runs = (_read(name, rows, warnings) for name, rows in given.items())
    mask = mask.knowing(Run([], instructions=system), *first_runs, *second_runs, *probe_runs)

    def message(run: Run) -> str:
        return mask("\n\n".join(filter(None, (context_in(run), run.steps[0].text))))

    def examples(runs: list[Run]) -> list[Example]:
        return [(UserTurn(message(run)), Reply(mask(run.steps[-1].text))) for run in runs]

    kinds = examples(first_runs), examples(second_runs)
    distinct = list(dict.fromkeys(map(message, probe_runs)))
    if repeated := len(probe_runs) - len(distinct):
        warnings.append(f"probes that repeat an earlier one are left out: {repeated:,}")
    if shown := {turn.text for kind in kinds for turn, _ in kind}.intersection(distinct):
        warnings.append(f"probes that are also examples, whose answer the model may copy: {len(shown):,}")
    return Material(kinds, distinct, mask(system.strip()), mask, list(map(mask, warnings)))


def _read(name: str, rows: Rows, warnings: list[str]) -> list[Run]:
    is_probes = name == "probes"
    if not isinstance(rows, str | PathLike):
        records = ((None, repaired(row if isinstance(row, str) else dict(row))) for row in rows)
        return _runs(records, Source(name, BytesIO(), ReadOptions()), is_probes)
    with open_text(fspath(rows), ReadOptions()) as source:
        if looks_like_json(source):
            runs = _runs(read_records(source), source, is_probes)
        else:
            header = find_header(source, lambda columns: "input" in columns)
            runs = _runs(pairs.csv_records(source, *header) if header else (), source, is_probes)
        warnings += source.take_warnings()
    return runs


def _runs(records: Iterable[Record], source: Source, is_probes: bool) -> list[Run]:
    def as_pair(row: Any) -> Any:
        if isinstance(row, str) and source.suffix not in (".csv", ".tsv"):  # in a table, it is a row's fault
            row = {"input": row}
        return row | {"output": ""} if isinstance(row, dict) else row

    rows = ((line, as_pair(row) if is_probes else row) for line, row in records)
    runs = [labelled.run for labelled in runs_among(pairs.read(rows, source))]
    if not runs:
        keys = "an 'input'" if is_probes else "an 'input' and an 'output'"
        raise source.error(f"no rows were found: give JSONL, JSON or CSV, where each row has {keys}")
    for run in runs:
        if not run.steps[0].text.strip():
            raise source.error(f"row {run.id} has an empty input")
        if not is_probes and not run.steps[-1].text.strip():
            raise source.error(f"row {run.id} has an empty output")
    return runs
