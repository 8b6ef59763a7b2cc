"""TRL's two trainers, set up for safari's examples. SEAD replaces only the loss and the choice of prompts."""

import logging
import math
import random
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, disable_progress_bars
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl.chat_template_utils import get_chat_template_end_of_turn_token_id
from trl.trainer.distillation_config import DistillationConfig
from trl.trainer.distillation_trainer import DistillationTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from safari.errors import UsageError
from safari.learning.training.examples import Example
from safari.learning.training.options import TrainingSettings
from safari.learning.training.sead import TokenLosses, admitted, draw, forward_weight, token_losses

progress = logging.getLogger("safari.progress")
_IGNORED = -100  # the label of a token that carries no loss
_SECONDS_BETWEEN_LINES = 5


class _Private:
    def _send_telemetry(self) -> None:
        """TRL would report each run to Hugging Face."""

    def create_model_card(self, *arguments: Any, **keywords: Any) -> None:
        """TRL's would name a local model "None". PEFT writes one of its own."""


class Supervised(_Private, SFTTrainer):
    """cgd and sft, which differ only in their prompts."""


class OnPolicy(_Private, DistillationTrainer):
    """opd and sead. With sead's switches off, the loss and the order of prompts are opd's."""

    state: Any  # its `stateful_callbacks` is declared as a list, and is a dict

    def __init__(self, examples: list[Example], settings: TrainingSettings, **arguments: Any) -> None:
        self._examples, self._settings = examples, settings
        # Shuffled here: TRL's sampler drops a last short batch, and forgets its order when it resumes.
        rng, size = random.Random(settings.seed), len(examples)
        needed = arguments["args"].max_steps * settings.batch_size * settings.accumulate
        order = [index for _ in range(math.ceil(needed / size)) for index in rng.sample(range(size), size)]
        super().__init__(train_dataset=Dataset.from_dict({"prompt": order[:needed]}), **arguments)
        # Gemma ends a turn with another token than a text. TRL allows for that only in rows of messages.
        if (end := get_chat_template_end_of_turn_token_id(arguments["processing_class"])) is not None:
            self.eos_token_ids = self.generation_config.eos_token_id = [*self.eos_token_ids, end]

    def _tokenize_prompts(self, prompts: list[int]) -> tuple[list[list[int]], None, dict[str, Any]]:
        return [self._examples[index].prompt for index in prompts], None, {}

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        if self._settings.uses("curriculum"):
            step = self.state.global_step
            pool = admitted(self._easiest_first(), step, self.args.max_steps)
            rng = random.Random(f"{self._settings.seed} {step}")
            inputs = [{"prompt": index} for index in draw(pool, len(inputs), rng)]
        return super()._generate_and_score_completions(inputs)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if not (self._settings.uses("zones") or self._settings.uses("schedule")):
            return super().compute_loss(model, inputs)
        tokens = self._token_losses(inputs)
        for name, flags in (("skipped", tokens.is_skipped), ("forward", tokens.is_forward)):
            self._metrics["train"][name].append(flags.float().mean().item())
        return tokens.loss.sum() / inputs["num_items_in_batch"]

    def _token_losses(self, inputs: dict[str, Any]) -> TokenLosses:
        ids = torch.cat([inputs["prompt_ids"], inputs["completion_ids"]], dim=1)
        mask = torch.cat([inputs["prompt_mask"], inputs["completion_mask"]], dim=1)
        is_answer = inputs["completion_mask"].bool()
        width = is_answer.size(1)

        def logits(model: Any) -> Any:
            output = model(ids[:, :-1], attention_mask=mask[:, :-1], logits_to_keep=width, use_cache=False)
            return output.logits[:, -width:][is_answer]

        with torch.no_grad():
            teacher = logits(next(iter(self.teacher_models.values())).eval())
        is_scheduled = self._settings.uses("schedule")
        weight = forward_weight(self.state.global_step, self.args.max_steps) if is_scheduled else None
        return token_losses(logits(self.model), teacher, zones=self._settings.uses("zones"), weight=weight)

    def _easiest_first(self) -> list[int]:
        saved = self.state.stateful_callbacks  # goes into each checkpoint
        if "Curriculum" not in saved:
            saved["Curriculum"] = {"order": self._ranked()}
        return list(saved["Curriculum"]["order"])

    def _ranked(self) -> list[int]:
        """A prompt's difficulty is the mean reverse KL on one answer that the untrained student samples."""
        total, size, ticker = len(self._examples), self._settings.batch_size, _Ticker()
        difficulty: list[float] = []
        for start in range(0, total, size):
            prompts: list[Any] = [{"prompt": index} for index in range(start, min(start + size, total))]
            with torch.no_grad():
                batch = super()._generate_and_score_completions(prompts)
                lengths = batch["completion_mask"].sum(dim=1).tolist()
                by_answer = torch.split(self._token_losses(batch).reverse_kl, lengths)
            difficulty += [kl.mean().item() for kl in by_answer]
            ticker.tick(len(difficulty), total, "ranked %d of %d prompts by difficulty")
        self._metrics["train"].clear()
        return sorted(range(total), key=difficulty.__getitem__)


class _Ticker:
    """Progress lines: the first, the last, and one every few seconds."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None  # timed from here, as step 1 may rank the prompts too
        self._shown = -math.inf

    def tick(self, done: int, total: int, line: str) -> None:
        now = time.monotonic()
        began, first = self._first = self._first or (now, done)
        if now - self._shown < _SECONDS_BETWEEN_LINES and done < total:
            return
        if first < done < total:
            line += f" · {math.ceil((now - began) / (done - first) * (total - done) / 60)} min left"
        progress.info(line, done, total)
        self._shown = now


class _Progress(TrainerCallback):
    def __init__(self) -> None:
        self._ticker = _Ticker()

    def on_log(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if (loss := others["logs"].get("loss")) is None:
            return
        if not math.isfinite(loss + others["logs"].get("grad_norm", 0)):
            raise UsageError(f"training diverged at step {state.global_step}: lower --learning-rate")
        self._ticker.tick(state.global_step, state.max_steps, f"step %d of %d · loss {loss:.3f}")


def weights_dtype() -> str:
    return "bfloat16" if torch.cuda.is_available() and torch.cuda.is_bf16_supported(False) else "float32"


def new_trainer(
    student: Any,
    teacher: Any,
    tokenizer: Any,
    examples: list[Example],
    settings: TrainingSettings,
    output: Path,
    save_every: int,
) -> Any:
    longest = max(len(each.prompt) + (len(each.answer) or settings.max_new_tokens) for each in examples)
    common: dict[str, Any] = {
        "output_dir": str(output),
        "max_steps": settings.steps or math.ceil(len(examples) / (settings.batch_size * settings.accumulate)),
        "per_device_train_batch_size": settings.batch_size,
        "gradient_accumulation_steps": settings.accumulate,
        "learning_rate": settings.learning_rate,
        "seed": settings.seed,
        "bf16": weights_dtype() == "bfloat16",
        "activation_checkpointing": longest * settings.batch_size > 2048,  # slower, in less memory
        "pad_to_multiple_of": "auto" if torch.cuda.is_available() else None,
        "dataloader_pin_memory": False,
        "save_steps": save_every,
        "save_total_limit": 2,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "disable_tqdm": True,
        "report_to": "none",
        "push_to_hub": False,
    }
    config = (
        DistillationConfig(
            **common,
            max_completion_length=settings.max_new_tokens,
            shuffle_dataset=False,
            disable_dropout=True,
        )
        if teacher
        else SFTConfig(**common, max_length=None)
    )
    config._n_gpu = min(config.n_gpu, 1)  # the distillation trainer refuses several in one process
    disable_progress_bars()
    set_seed(settings.seed)  # before the adapter's first weights are drawn
    warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it right for GPT-2, and says so
    lora = LoraConfig(
        r=settings.rank, lora_alpha=2 * settings.rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    arguments = {"model": student, "args": config, "processing_class": tokenizer, "peft_config": lora}
    trainer: Any = (
        OnPolicy(examples, settings, teacher_model=teacher, **arguments)
        if teacher
        else Supervised(train_dataset=_labelled(examples), **arguments)
    )
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Progress())
    # Left to decide this itself, PEFT asks the hub about the student at every save.
    trainer.model.save_pretrained = partial(trainer.model.save_pretrained, save_embedding_layers=False)
    return trainer


def _labelled(examples: list[Example]) -> Dataset:
    ids = [each.prompt + each.answer for each in examples]
    labels = [[_IGNORED] * len(each.prompt) + each.answer for each in examples]
    return Dataset.from_dict({"input_ids": ids, "labels": labels})
