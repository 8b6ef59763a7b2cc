from support.investigations import INVOICE, model_flags, solver, write_log
from support.provider import Provider


def test_an_example_labelled_past_its_last_step_is_named(cli, log, tmp_path):
    for name in ("good", "typo"):
        write_log(tmp_path / "examples" / f"{name}.jsonl", [{"role": "user", "content": name}, *INVOICE[1:]])
    (tmp_path / "labels.csv").write_text("id,step\ngood,3\ntypo,33\n")
    flags = ["--examples", tmp_path / "examples", "--labels", tmp_path / "labels.csv", "--json"]
    with Provider(solver) as provider:
        done = cli("investigate", log, *flags, *model_flags(provider))
    assert done.code == 0 and "run typo is left out" in done.err and "run good" not in done.err
