"""The ops for which PyTorch's ONNX exporter writes a graph that means something else."""

from __future__ import annotations

import torch


def mend(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    return program
