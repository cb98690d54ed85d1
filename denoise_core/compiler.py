"""What XLA is told, on each platform, when it compiles a network."""

from typing import Any

OPTIONS: dict[str, dict[str, Any]] = {
    # The default order of operations needs at least a fifth more memory, which is slow to map.
    "cpu": {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"},
}
