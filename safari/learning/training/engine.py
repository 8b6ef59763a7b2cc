"""One training run. Whatever can be refused is refused before any weights are loaded."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from safari.errors import UsageError, import_extra
from safari.learning.training.chat import Chat
from safari.learning.training.examples import Example, examples_of
from safari.learning.training.folder import Folder
from safari.learning.training.options import TrainingSettings
from safari.learning.training.result import TokenZones, Training
from safari.learning.training.sources import Material, Source, read_material
from safari.llm.local.loading import import_torch, load_tokenizer, load_transformer, within_memory
from safari.masking import Mask

progress = logging.getLogger("safari.progress")
_TO_SAVE_MEMORY = "lower --batch-size and raise --accumulate, lower --max-length, or choose a smaller model"
_SAMPLE = "Refund  $1,204.50 on order #77, naïve_user!\n\t{'OK': true} 注文"


def train(
    sources: Iterable[Source], output: Path, settings: TrainingSettings, *, save_every: int, mask: Mask
) -> Training:
    material = read_material(sources, mask=mask)
    folder = Folder(output, settings, material.rows)
    if done := folder.finished:
        return replace(done, adapter=str(folder.path), resumed_from=done.steps)
    import_torch("train")
    for module in ("transformers", "datasets", "peft", "trl"):
        import_extra(module, "train")
    tokenizer, limit = _tokenizer_and_limit(settings)
    chat = Chat(tokenizer, uses_tools=_uses_tools(material))
    if not chat.had_template:
        material.warnings.append(
            f"{settings.student} has no chat template, so a plain one is used, and saved with the adapter"
        )
    if settings.is_on_policy and settings.max_new_tokens > limit // 2:
        settings = replace(settings, max_new_tokens=max(limit // 2, 1))
        material.warnings.append(
            f"--max-new-tokens is lowered to half of the {limit:,} tokens that a row may have"
        )
    examples, left_out = examples_of(material, chat, settings, limit)
    if left_out:
        progress.info("%d left out, first %s: %s", len(left_out), left_out[0].where, left_out[0].reason)
    with folder.claimed(), within_memory(_TO_SAVE_MEMORY):
        checkpoint = folder.checkpoint()
        trainer = _fit(tokenizer, examples, settings, folder.path, checkpoint, save_every)
        log = [entry for entry in trainer.state.log_history if "loss" in entry]
        result = Training(
            warnings=material.warnings + _warnings(material, settings, log),
            adapter=str(folder.path),
            method=settings.method,
            settings=settings,
            device=trainer.args.device.type,
            rows=len(examples),
            shortened=list(dict.fromkeys(each.where for each in examples if each.is_shortened)),
            left_out=left_out,
            tools_as_text=chat.tools_as_text,
            steps=trainer.state.global_step,
            resumed_from=int(checkpoint.name.rpartition("-")[2]) if checkpoint else None,
            losses=[entry["loss"] for entry in log],
            zones=_zones(log) if settings.uses("zones") else None,
            admitted=len(examples) if settings.uses("curriculum") else None,
        )
        folder.finish(result)
    return result


def _tokenizer_and_limit(settings: TrainingSettings) -> tuple[Any, int]:
    """The student's tokenizer, and the most tokens of a row that both models can take."""
    loaded = [load_tokenizer(name) for name in (settings.student, settings.teacher) if name]
    ours, theirs = loaded[0][0], loaded[-1][0]
    if ours.get_vocab() != theirs.get_vocab() or ours.tokenize(_SAMPLE) != theirs.tokenize(_SAMPLE):
        raise UsageError(
            f"the teacher {settings.teacher} has another tokenizer than the student {settings.student}, "
            f"and {settings.method} compares them token by token. Choose a teacher of the student's family, "
            "or train on the teacher's answers with sft"
        )
    if ours.eos_token_id is None:
        raise UsageError(f"the tokenizer of {settings.student} has no token to end an answer with")
    windows = [getattr(config.get_text_config(), "max_position_embeddings", None) for _, config in loaded]
    return ours, min([settings.max_length, *filter(None, windows)])


def _uses_tools(material: Material) -> bool:
    messages = (message for row in material.rows for message in row.prompt + row.completion)
    return any(row.tools for row in material.rows) or any(
        message.get("tool_calls") or message["role"] == "tool" for message in messages
    )


def _fit(
    tokenizer: Any,
    examples: list[Example],
    settings: TrainingSettings,
    output: Path,
    checkpoint: Path | None,
    save_every: int,
) -> Any:
    from safari.learning.training.trainers import new_trainer, weights_dtype

    def load(name: str) -> Any:
        progress.info("loading %s", name)
        return load_transformer(name, "AutoModelForCausalLM", weights_dtype())[2]

    student = load(settings.student)
    teacher = load(settings.teacher) if settings.teacher else None
    size = student.config.get_text_config().vocab_size
    if teacher and teacher.config.get_text_config().vocab_size != size:
        teacher.resize_token_embeddings(size)  # Qwen's models pad one vocabulary to different sizes
    try:
        trainer = new_trainer(student, teacher, tokenizer, examples, settings, output, save_every)
        progress.info("training on %s%s", trainer.args.device, f", from {checkpoint}" if checkpoint else "")
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        trainer.save_model()
    except OSError as error:
        raise UsageError(f"cannot use {error.filename or output}: {error.strerror or error}") from error
    return trainer


def _zones(log: list[dict[str, float]]) -> TokenZones:
    skipped, forward = (fmean(entry[name] for entry in log) for name in ("skipped", "forward"))
    return TokenZones(skipped, max(1 - skipped - forward, 0.0), forward)


def _warnings(material: Material, settings: TrainingSettings, log: list[dict[str, float]]) -> list[str]:
    warnings = []
    if settings.method == "cgd" and (plain := [row for row in material.rows if not row.is_cgd]):
        warnings.append(
            f"{len(plain)} of the rows, first {plain[0].where}, are not marked as CGD rows, "
            "so cgd trained on them as sft does"
        )
    if (clipped := fmean(entry.get("completions/clipped_ratio", 0) for entry in log)) > 0.2:
        warnings.append(
            f"{clipped:.0%} of the student's samples reached --max-new-tokens, so their ends were not taught"
        )
    return warnings
