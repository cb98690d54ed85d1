"""Projects a config's step time onto TPU v5e slices, from its compiled step's FLOPs and bytes.

python scripts/project_scaling.py configs/div2k_pod.py
"""

import math
import re
import sys

import jax

from denoise_core.config_files import read_config, replace
from denoise_core.training.benchmark import model_flops, random_batches
from denoise_core.training.program import Program
from denoise_core.training.sharding import Layout

# A v5e chip's published bfloat16 peak, of which a step is assumed to reach 30%.
FLOPS = 0.3 * 197e12
BANDWIDTH = 45e9  # Bytes a second, assumed for the all-reduce: about one link, in one direction.
LATENCY = 1e-6  # Seconds for each hop, assumed.

if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    config = read_config(sys.argv[1])
    changes = {"batch_size": 2, "microbatches": 1, "steps_per_dispatch": 1}
    small = replace(config, changes | {"convolutions": "stock", "dtype": "float32"})
    program, batches = Program(small, Layout()), random_batches(small, Layout())
    text = program.run.lower(program.abstract_state(), batches, 0, 1).compile().as_text() or ""
    shapes = re.findall(r"f32\[([\d,]+)\]", " ".join(re.findall(r"= (.*) all-reduce\(", text)))
    size = 4 * sum(math.prod(map(int, shape.split(","))) for shape in shapes)
    flops = model_flops(small, batches) / 2
    print(f"{flops / 1e9:.0f} GFLOP for each image; {size / 1e6:.1f} MB all-reduced in each step\n")
    print(
        "| Chips | Compute, ms | All-reduce, ms | Images a second | Efficiency |\n"
        + "|---" * 5
        + "|"
    )
    for chips in (n for n in (1, 4, 16, 64, 256) if config.batch_size % n == 0):
        compute = flops * config.batch_size / chips / FLOPS
        exchange = 2 * (chips - 1) * (size / chips / BANDWIDTH + LATENCY)
        step = compute + exchange
        cells = f"{compute * 1e3:.1f} | {exchange * 1e3:.1f} | {config.batch_size / step:,.0f}"
        print(f"| {chips} | {cells} | {compute / step:.0%} |")
