"""A tiny causal language model with random weights, its tokenizer and chat template, saved to a folder."""

from pathlib import Path

import pytest

START, END, PAD = "<|start|>", "<|end|>", "<|pad|>"
_ASK = f"{{% if add_generation_prompt %}}{START}assistant\n{{% endif %}}"
# Like SmolLM2's: it shows neither `tools` nor `tool_calls`.
PLAIN_TEMPLATE = (
    f"{{% for m in messages %}}{START}{{{{ m.role }}}}\n{{{{ m.content }}}}{END}\n{{% endfor %}}{_ASK}"
)
TOOL_TEMPLATE = (
    f"{{% if tools %}}{START}tools\n{{{{ tools | tojson }}}}{END}\n{{% endif %}}"
    f"{{% for m in messages %}}{START}{{{{ m.role }}}}\n{{{{ m.content or '' }}}}"
    "{% for c in m.tool_calls or [] %}"
    "CALL {{ c.function.name }} {{ c.function.arguments | tojson }}{% endfor %}"
    f"{END}\n{{% endfor %}}{_ASK}"
)


def tiny_model(folder, *, seed=0, words=(), template=PLAIN_TEMPLATE, width=32, layers=2, window=2048):
    """Write a Llama that the auto classes of transformers load, and return its folder.

    A token is a byte, or one of `words`: other `words` make another tokenizer. Skips the test without torch.
    """
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    transformers.logging.disable_progress_bar()
    symbols = [PAD, START, END, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    by_byte = Tokenizer(models.BPE({symbol: number for number, symbol in enumerate(symbols)}, []))
    by_byte.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    by_byte.decoder = decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=by_byte,
        bos_token=START,
        eos_token=END,
        pad_token=PAD,
        chat_template=template,
        model_max_length=window,
    )
    tokenizer.add_tokens(list(words))
    tokenizer.save_pretrained(folder)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        max_position_embeddings=window,
        initializer_range=0.2,  # at the usual 0.02, an adapter cannot move a frozen output layer's logits far
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return Path(folder)
