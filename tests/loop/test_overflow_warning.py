import pytest

from support.investigations import INVOICE, filler, model_flags, solver, write_log
from support.provider import Provider


@pytest.mark.parametrize(
    ("server", "reason"),
    [
        ({"reads_only": 8192}, "the server silently dropped part of a request"),
        ({"window": 12_000}, "the provider refused a request as too long"),
    ],
)
def test_a_smaller_window_is_given_its_true_reason(cli, tmp_path, server, reason):
    later = [{"role": "assistant", "content": text} for text in filler(200)]
    log = write_log(tmp_path / "run.jsonl", [*INVOICE, *later])
    with Provider(solver, **server) as provider:
        done = cli("investigate", log, *model_flags(provider), "--context-window", 200_000, "--json")
    (warning,) = [one for one in done.record["warnings"] if "went on at" in one]
    assert done.code == 0 and warning.startswith(reason)
