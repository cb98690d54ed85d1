"""Times a warm, blind `denoise` call and colour FFDNet in PyTorch, in turn, on the CPU.

python scripts/compare_denoising.py [--float32]
"""

import argparse
from functools import partial

import numpy as np
import torch
from skimage import data
from timing import median_seconds
from torch_peer import FFDNet

from denoise_jax import denoise

SIZES = (256, 256), (500, 376), (512, 768), (1000, 1000), (1500, 2000)


@torch.inference_mode()
def peer_seconds(image: np.ndarray, dtype: torch.dtype, layout: torch.memory_format) -> float:
    """The network alone, with no estimate and no conversion."""
    network = FFDNet().to(dtype).to(memory_format=layout)  # type: ignore[call-overload]
    pixels = torch.tensor(image).permute(2, 0, 1)[None].to(dtype, memory_format=layout) / 255
    return median_seconds(partial(network, pixels), 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--float32", action="store_true", help="skip PyTorch's bfloat16")
    dtypes = ["float32"] if parser.parse_args().float32 else ["float32", "bfloat16"]
    print("| Size | Ours |", *(f"FFDNet, {dtype} |" for dtype in dtypes))
    print("|---" * (2 + len(dtypes)) + "|")
    for height, width in SIZES:
        clean = np.tile(data.astronaut(), (3, 4, 1))[:height, :width]
        image = np.random.default_rng(0).normal(clean, 25).clip(0, 255).astype(np.uint8)
        row = [median_seconds(partial(denoise, image), 3)]
        for dtype in (getattr(torch, name) for name in dtypes):
            layouts = torch.contiguous_format, torch.channels_last
            row.append(min(peer_seconds(image, dtype, layout) for layout in layouts))
        print(f"| {width}x{height} |", *(f"{seconds:.3g} |" for seconds in row), flush=True)
