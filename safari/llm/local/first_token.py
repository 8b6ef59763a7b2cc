"""T5's logits for the first token of its reply, with none of the work that only later tokens need.

This imports torch, so it is imported only once a model is loaded.
"""

from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]


def first_logits(model: Any, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
    config = model.config
    encoded = _encode(model.encoder, input_ids, attention_mask.bool())
    padding = (attention_mask == 0)[:, None, :]
    state = model.decoder.embed_tokens(torch.full((len(input_ids),), config.decoder_start_token_id))
    for block in model.decoder.block:
        self_attention, cross, feed_forward = block.layer
        # A lone token attends only to itself.
        own = self_attention.SelfAttention
        state = state + own.o(own.v(self_attention.layer_norm(state)))
        state = state + _attend(
            cross.EncDecAttention, cross.layer_norm(state), encoded, padding, config.num_heads
        )
        state = feed_forward(state)
    state = model.decoder.final_layer_norm(state)
    is_scaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)
    logits: torch.Tensor = model.lm_head(state * config.d_model**-0.5 if is_scaled else state)
    return logits


def _encode(encoder: Any, input_ids: torch.Tensor, is_token: torch.Tensor) -> torch.Tensor:
    """The encoder's output, with the inputs laid end to end: no work on padding, and no mask to build."""
    lengths = is_token.sum(1).tolist()
    first = encoder.block[0].layer[0].SelfAttention
    bias = first.compute_bias(max(lengths), max(lengths))
    biases = [bias[..., :length, :length].contiguous() for length in lengths]
    state = encoder.embed_tokens(input_ids[is_token])[None]
    for block in encoder.block:
        self_attention, feed_forward = block.layer
        own, normed = self_attention.SelfAttention, self_attention.layer_norm(state)
        queries, keys, values = (
            layer(normed).unflatten(-1, (own.n_heads, -1)).transpose(1, 2).split(lengths, dim=2)
            for layer in (own.q, own.k, own.v)
        )
        attended = [
            torch.nn.functional.scaled_dot_product_attention(*one_input, scale=1.0).transpose(1, 2)
            for one_input in zip(queries, keys, values, biases, strict=True)
        ]
        state = feed_forward(state + own.o(torch.cat(attended, dim=1).flatten(2)))
    encoded: torch.Tensor = state.new_zeros(*input_ids.shape, state.shape[-1])
    encoded[is_token] = encoder.final_layer_norm(state)[0]
    return encoded


def _attend(
    attention: Any, state: torch.Tensor, encoded: torch.Tensor, padding: torch.Tensor, heads: int
) -> torch.Tensor:
    """Cross-attention for one query: the key and value weights apply to it, not to every input token."""
    keys, values = (layer.weight.view(heads, -1, state.shape[-1]) for layer in (attention.k, attention.v))
    query = torch.einsum("bhk,hkd->bhd", attention.q(state).view(len(state), heads, -1), keys)
    shares = (query @ encoded.transpose(1, 2)).masked_fill(padding, -torch.inf).softmax(-1)
    result: torch.Tensor = attention.o(torch.einsum("bhd,hkd->bhk", shares @ encoded, values).flatten(1))
    return result
