"""Loading a model's files from a folder or the Hugging Face hub. No code from the hub is run."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safari.errors import ProviderError, UsageError, import_extra

progress = logging.getLogger("safari.progress")

ONNX_FILES = ("onnx/model.onnx", "tokenizer.json")
# Torch's words for it on CUDA and Apple's MPS, and on a CPU under Unix and Windows. Only CUDA has a class.
_NO_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


class CannotLoad(ProviderError):
    @property
    def reason(self) -> str:
        return str(self.__cause__)


def import_torch(extra: str) -> Any:
    # Threads that spin while they wait double the time on a machine that has other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    return import_extra("torch", extra)


@contextmanager
def within_memory(advice: str) -> Iterator[None]:
    """Turns a lack of memory, on any device, into a plain error."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
            raise UsageError(f"ran out of memory: {advice}") from error
        raise


def load_transformer(
    name: str, kind: str | Callable[[Any], str], dtype: str = "float32"
) -> tuple[Any, Any, Any]:
    """torch itself, the tokenizer, and the model.

    `kind` names an auto class of transformers, or chooses one from the model's config.
    """

    def load(transformers: Any, options: dict[str, bool]) -> tuple[Any, Any]:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        auto_class = getattr(transformers, kind if isinstance(kind, str) else kind(config))
        model = auto_class.from_pretrained(name, config=config, dtype=dtype, **options)
        return transformers.AutoTokenizer.from_pretrained(name, **options), model

    tokenizer, model = _from_cache_or_hub(name, load)
    return import_torch("local"), tokenizer, model


def load_tokenizer(name: str) -> tuple[Any, Any]:
    """The tokenizer and the model's config, without the weights."""

    def load(transformers: Any, options: dict[str, bool]) -> tuple[Any, Any]:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        return transformers.AutoTokenizer.from_pretrained(name, **options), config

    return _from_cache_or_hub(name, load)


def _from_cache_or_hub(name: str, load: Callable[[Any, dict[str, bool]], tuple[Any, Any]]) -> tuple[Any, Any]:
    """The hub is asked only for what is not cached."""
    import_torch("local")
    transformers = import_extra("transformers", "local")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with naming_failure(name):
        is_folder = _is_folder(name)
        try:
            return load(transformers, {"trust_remote_code": False, "local_files_only": True})
        except (OSError, ValueError):
            if is_folder:
                raise
        progress.info("downloading %s, once", name)
        return load(transformers, {"trust_remote_code": False, "local_files_only": False})


@contextmanager
def naming_failure(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        first_line = str(error).partition("\n")[0]
        raise CannotLoad(f"cannot load the local model {name}: {first_line}") from error


def _is_folder(name: str) -> bool:
    if name.startswith((".", "/", "~")) and not Path(name).is_dir():  # no name on the hub starts so
        raise FileNotFoundError("there is no such folder")
    return Path(name).is_dir()


def model_file(name: str, *choices: str) -> Path | None:
    """The first of these files that the model has. The hub is asked only if none of them is cached."""
    if _is_folder(name):
        return next((path for file in choices if (path := Path(name, file)).is_file()), None)
    hub = import_extra("huggingface_hub", "local")
    unknown = []
    for file in choices:
        cached = hub.try_to_load_from_cache(name, file)
        if isinstance(cached, str):
            return Path(cached)
        if cached is None:  # the cache also notes what the hub lacks
            unknown.append(file)
    for file in unknown:
        progress.info("downloading %s, once", name)
        try:
            return Path(hub.hf_hub_download(name, file))
        except hub.errors.RemoteEntryNotFoundError:
            continue
        except Exception as error:  # whatever the hub's HTTP client raises
            raise OSError(error) from error
    return None


def required_file(name: str, file: str) -> Path:
    if (path := model_file(name, file)) is None:
        raise FileNotFoundError(f"it has no {file}")
    return path


def load_onnx(source: str | Path) -> tuple[Any, Any]:
    """An embedder's session and tokenizer, from a repository of the hub (a str) or a folder (a Path)."""
    runtime, tokenizers = import_extra("onnxruntime", "embeddings"), import_extra("tokenizers", "embeddings")
    model, vocabulary = (
        str(source / name) if isinstance(source, Path) else _download(source, name) for name in ONNX_FILES
    )
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # texts are short, and --jobs uses the other cores
    try:
        session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return session, tokenizers.Tokenizer.from_file(vocabulary)
    except Exception as error:  # neither library has a base class of its own
        raise UsageError(f"cannot load the embedder from {Path(vocabulary).parent}: {error}") from error


def _download(repository: str, name: str) -> str:
    import_extra("huggingface_hub", "embeddings")
    try:
        return str(required_file(repository, name))
    except OSError as error:
        raise UsageError(
            f"cannot download {name} of {repository}: {error}. "
            f"Offline, give --embedder a folder that holds {' and '.join(ONNX_FILES)}"
        ) from error
