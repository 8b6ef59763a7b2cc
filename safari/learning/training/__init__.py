"""`safari learn train`: a LoRA adapter, fitted by TRL. Only `trainers` and `sead` import torch at once."""
