"""8-bit matrix products for the large layers of T5's encoder, on CPUs that have them.

This imports torch, so it is imported only once a model is loaded. It calls two of torch's private
operators; benchmarks/README.md compares it with the public ways to quantise.
"""

import torch  # type: ignore[import-not-found, unused-ignore]

_LAYERS = ("q", "k", "v", "o", "wi_0", "wi_1")
_MIXED = 32  # MixingLinear rotates its inputs in blocks of this many


def _rounded(rows: torch.Tensor, largest: int = 127) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row has its own scale, so that no token's result depends on the rest of its batch."""
    scale = rows.abs().amax(1, keepdim=True).clamp_min(1e-12) / largest
    return (rows / scale).round_(), scale


class VnniLinear(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        rounded, scale = _rounded(weight.detach())
        self.columns, self.scale = rounded.to(torch.int8).t().contiguous(), scale.t()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        rounded, scale = _rounded(values.reshape(-1, values.shape[-1]))
        product = torch._int_mm(rounded.to(torch.int8), self.columns).float().mul_(scale).mul_(self.scale)
        return product.view(*values.shape[:-1], -1)


class Avx2Linear(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The weights have 7 bits, since AVX2 adds pairs of products in 16 bits, which 8 would overflow."""

    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        rounded, scale = _rounded(weight.detach(), 63)
        packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)
        self.weights = (packed, scale.flatten(), torch.zeros(len(weight), dtype=torch.long))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        rounded, scale = _rounded(values.reshape(-1, values.shape[-1]))
        unsigned = rounded.add_(128).to(torch.uint8)
        product: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *self.weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(scale).view(*values.shape[:-1], -1)


class MixingLinear(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """For inputs with outliers that 8 bits cannot hold: a rotation, undone in the weights, spreads them."""

    def __init__(self, weight: torch.Tensor, kind: type[VnniLinear] | type[Avx2Linear]) -> None:
        super().__init__()
        self.weight = None  # T5 looks at it, to choose the input's type
        self.rotation = torch.ones(1, 1)
        while len(self.rotation) < _MIXED:
            self.rotation = torch.kron(self.rotation, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5)
        self.linear = kind(self._mixed(weight.detach()))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        product: torch.Tensor = self.linear(self._mixed(values))
        return product

    def _mixed(self, values: torch.Tensor) -> torch.Tensor:
        return (values.reshape(-1, _MIXED) @ self.rotation).view(values.shape)


def fast_linear() -> type[VnniLinear] | type[Avx2Linear] | None:
    """None where torch would fall back on a plain loop, far slower than 32 bits."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    kind = VnniLinear if capabilities.get("avx512_vnni") else Avx2Linear if capabilities.get("avx2") else None
    sample = torch.eye(32)
    try:  # both are torch's private operators, which a release may change
        return kind if kind and torch.allclose(kind(sample)(sample), sample, atol=0.01) else None
    except (AttributeError, RuntimeError, TypeError):
        return None


def quantize(encoder: torch.nn.Module) -> None:
    if (kind := fast_linear()) is None:
        return
    for module in list(encoder.modules()):
        for name in _LAYERS:
            layer = getattr(module, name, None)
            if isinstance(layer, torch.nn.Linear) and layer.bias is None:
                setattr(module, name, kind(layer.weight))
        last = getattr(module, "wo", None)
        if isinstance(last, torch.nn.Linear) and last.in_features % _MIXED == 0:
            module.wo = MixingLinear(last.weight, kind)
