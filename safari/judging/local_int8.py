"""8-bit matrix products for T5's large layers, which nearly halve its time on CPUs that have them.

This imports torch, so it is imported only once a model is loaded.
"""

import torch  # type: ignore[import-not-found, unused-ignore]

# Not "wo": its input has outliers that 8 bits cannot hold.
_ENCODER_LAYERS = ("q", "k", "v", "o", "wi_0", "wi_1")
_CROSS_ATTENTION_LAYERS = ("k", "v")  # the only ones in the decoder that see the whole input


def _rounded(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row has its own scale, so that no token's result depends on the rest of its batch."""
    scale = rows.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
    return (rows / scale).round_().to(torch.int8), scale


class Int8Linear(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        rounded, scale = _rounded(weight.detach())
        self.columns, self.scale = rounded.t().contiguous(), scale.t()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        rounded, scale = _rounded(values.reshape(-1, values.shape[-1]))
        product = torch._int_mm(rounded, self.columns).float().mul_(scale).mul_(self.scale)
        return product.view(*values.shape[:-1], -1)


def is_fast() -> bool:
    """Elsewhere torch falls back on a plain loop, far slower than 32 bits."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return hasattr(torch, "_int_mm") and bool(capabilities.get("avx512_vnni"))


def quantize(model: torch.nn.Module) -> None:
    for path, module in list(model.named_modules()):
        in_decoder = _CROSS_ATTENTION_LAYERS if path.endswith("EncDecAttention") else ()
        for name in _ENCODER_LAYERS if path.startswith("encoder") else in_decoder:
            layer = getattr(module, name, None)
            if isinstance(layer, torch.nn.Linear) and layer.bias is None:
                setattr(module, name, Int8Linear(layer.weight))
