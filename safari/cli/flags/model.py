"""The options of the commands that call a model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from safari.errors import UsageError
from safari.llm.settings import PRICE_FORM, ModelSettings


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        str | None, Option(envvar="SAFARI_MODEL", metavar="PROVIDER/NAME", help="The model to ask.")
    ] = None
    base_url: Annotated[
        str | None, Option(metavar="URL", help="Another server; with openai/NAME, Chat Completions.")
    ] = None
    context_window: Annotated[
        int | None, Option(min=1, metavar="TOKENS", help="No request is larger. Default: the model's.")
    ] = None
    timeout: Annotated[float, Option(min=0.01, metavar="SECONDS", help="The wait for one reply.")] = (
        ModelSettings.timeout
    )
    max_tokens: Annotated[int | None, Option(min=0, metavar="N", help="Token budget for all runs.")] = None
    max_cost: Annotated[float | None, Option(min=0, metavar="USD", help="Cost budget for all runs.")] = None
    max_output_tokens: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The cap on one reply, with reasoning. Default: as needed."),
    ] = None
    price: Annotated[
        str | None, Option(metavar="IN,OUT", help="USD per million tokens. Default: litellm's table.")
    ] = None
    cache_dir: Annotated[Path | None, Option(metavar="DIR", help="Where replies are kept.")] = None
    no_cache: Annotated[bool, Option("--no-cache", help="Neither reuse nor keep replies.")] = False

    def settings(self) -> ModelSettings | None:
        """None where no model is named: then nothing may leave the machine."""
        if not self.model:
            if self.base_url:
                raise UsageError("--base-url needs a model too, such as --model openai/NAME")
            return None
        flags = asdict(self)  # the other flags are named as the settings are
        flags["price"] = None if self.price is None else _price(self.price)
        return ModelSettings(cache=not flags.pop("no_cache"), **flags)


def _price(text: str) -> tuple[float, float]:
    try:
        fresh, output = (float(part.strip().removeprefix("$")) for part in text.split(","))
    except ValueError:
        raise UsageError(f"{PRICE_FORM}; not '{text}'") from None
    return fresh, output
