"""Trains and scores the experiments behind both papers' tables. Run it again to resume.

    python scripts/reproduce.py --bsd500 TRAIN --test-sets Set12 Kodak McMaster

It writes tables.md and comparison.png in --out, with the papers' PSNR beside ours.
"""

import argparse
import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import published
from etils import epath
from matplotlib.figure import Figure

from denoise_core.config import Config, flatten
from denoise_core.config_files import read_config, replace
from denoise_core.data.pipelines import choose_pipeline
from denoise_core.data.sources import split_examples
from denoise_core.errors import InputError, TrainingError
from denoise_core.evaluation.fid import Fid
from denoise_core.evaluation.scoring import Protocol, evaluate
from denoise_core.runtime import cache_compilations, quiet_libraries
from denoise_core.storage import write_atomically
from denoise_core.training.loop import train
from denoise_core.training.workdir import Workdir
from denoise_jax.models import load_model
from denoise_jax.report import figure
from sdnoise_jax.config import LEVELS

CONFIGS = Path(__file__).parent.parent / "configs"
SMALL = {"batch_size": 4, "num_steps": 600, "optimizer.learning_rate": 1e-3, "data.eval_images": 4}
SMALL |= {"optimizer.warmup_steps": 20}


class Table(NamedTuple):
    """Models under one condition."""

    title: str
    results: dict[str, Any]
    papers: dict[str, float]


class Experiments:
    """Each model is trained once, and scored once for each protocol."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.fid = args, Fid() if args.fid else None

    def config(self, name: str, changes: dict[str, Any]) -> Config:
        """A config file at the budget."""
        config = replace(read_config(f"{CONFIGS}/{name}.py"), changes)
        if self.args.budget == "paper":
            return config
        widths = {k: v // 4 for k, v in flatten(config).items() if k.endswith(".width")}
        return replace(config, SMALL | widths | {"data.crop": min(64, config.data.crop)})

    def score(self, run: str, config: Config, test: Any, protocol: Protocol) -> Any:
        """Trains if need be, and scores if need be."""
        workdir = self.args.out / self.args.budget / run
        fid = None if protocol.grey else self.fid  # The second paper has none.
        key = json.dumps([flatten(config), str(test), dataclasses.asdict(protocol), bool(fid)])
        store = workdir / "scores.json"
        known = json.loads(store.read_text()) if store.exists() else {}
        if key not in known:
            print(f"{run} on {test}", file=sys.stderr)
            Workdir(workdir, choose_pipeline(config))  # Refuses another config's.
            if not known and train(config, workdir).signal:
                sys.exit("Stopped. The same command resumes.")
            known[key] = evaluate(load_model(workdir / "model"), test, protocol, fid)
            write_atomically(epath.Path(store), json.dumps(known).encode())
        return known[key]

    def adversarial(self) -> Iterator[Table]:
        """Tables 5 to 9 on CelebA and Table 10 on DIV2K, or all on --photographs."""
        for base in ["celeba"] if self.args.photographs else ["celeba", "div2k"]:
            settings = flatten(read_config(f"{CONFIGS}/{base}.py"))
            changes = {k: v for k, v in settings.items() if k.startswith("data.")}
            changes |= {"num_steps": settings["num_steps"], "data.scales": (1.0,)}
            if self.args.photographs:
                label, (changes["data.source"], test) = "photographs", self.args.photographs
            else:
                held_out = split_examples(read_config(f"{CONFIGS}/{base}.py").data)[1]
                label, test = base, held_out[0].clean.parent
            papers = published.ADVERSARIAL[base]
            for sigma in self.args.sigmas:
                results = {
                    name: self.score(
                        f"{label}/sigma{sigma}/{name}",
                        self.config(name, changes | {"noise.sigma": float(sigma)}),
                        test,
                        Protocol(sigma=sigma, clip=True, luma=self.args.luma),
                    )
                    for name in papers
                }
                theirs = {name: row[sigma] for name, row in papers.items() if sigma in row}
                title = f"First paper: {Path(test).name}, sigma {sigma} (its PSNR is on {base})"
                yield Table(title, results, theirs)

    def signal_dependent(self) -> Iterator[Table]:
        """Tables 2 to 4."""
        changes = {"data.source": self.args.bsd500}
        for test in self.args.test_sets:
            found = (v for k, v in published.SIGNAL_DEPENDENT.items() if k in test.name.lower())
            papers = next(found, {})
            for i, (shot, read) in enumerate(LEVELS):
                protocol = Protocol(shot=shot, sigma=255 * read, grey=True)
                results = {
                    name: self.score(name, self.config(name, changes), test, protocol)
                    for name in published.SIGNAL_DEPENDENT["set12"]
                }
                theirs = {name: row[i] for name, row in papers.items() if i < len(row)}
                yield Table(f"Second paper: {test.name}, shot {shot}, read {read}", results, theirs)


def markdown(table: Table) -> str:
    """One table."""
    rows = {name: result["denoised"] for name, result in table.results.items()}
    rows = {"noisy input": next(iter(table.results.values()))["noisy"], **rows}
    head = ["Config", *map(str.upper, rows["noisy input"]), "Paper's PSNR"]
    lines = [head, ["---"] * len(head)]
    for name, row in rows.items():
        theirs = f"{table.papers[name]:.2f}" if name in table.papers else ""
        lines.append([name, *(figure(value, key) for key, value in row.items()), theirs])
    return f"### {table.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(tables: list[Table], path: Path) -> None:
    """Each model's distance from its table's best, ours beside the paper's."""
    drawing = Figure((7, 3 * len(tables)), layout="constrained")
    for axes, table in zip(drawing.subplots(len(tables), squeeze=False)[:, 0], tables, strict=True):
        ours = {name: result["denoised"]["psnr"] for name, result in table.results.items()}
        for label, psnr, marker in ("ours", ours, "o"), ("paper", table.papers, "x"):
            gaps = [value - max(psnr.values()) for value in psnr.values()]
            axes.plot(gaps, list(psnr), marker, label=label)
        axes.set_title(table.title, parse_math=False, fontsize="medium")
        axes.set_xlabel("dB below the best")
        axes.grid(axis="y")
        axes.legend()
    drawing.savefig(path)


def main() -> None:
    """Runs what the arguments give data for."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/reproduce"))
    add(
        "--budget",
        choices=["paper", "small"],
        default="paper",
        help=f"small: quarter width, {SMALL}",
    )
    add("--sigmas", type=int, nargs="*", default=[5, 25, 50, 100], help="the first paper's")
    add("--photographs", nargs=2, metavar=("TRAIN", "TEST"), help="in place of CelebA and DIV2K")
    add("--luma", action="store_true", help="score the first paper on luma, as it does")
    add("--fid", action="store_true", help="also measure the first paper's FID")
    add("--bsd500", required=True, metavar="DIR", help="the second paper's training images")
    add("--test-sets", type=Path, nargs="+", required=True, metavar="DIR", help="and its test sets")
    args = parser.parse_args()
    quiet_libraries()
    cache_compilations()
    experiments, tables = Experiments(args), []
    for paper in experiments.signal_dependent(), experiments.adversarial() if args.sigmas else ():
        for table in paper:
            tables.append(table)
            (args.out / "tables.md").write_text("\n".join(map(markdown, tables)))
    plot(tables, args.out / "comparison.png")
    print(f"Wrote tables.md and comparison.png in {args.out}")


if __name__ == "__main__":
    try:
        main()
    except (InputError, TrainingError) as error:
        sys.exit(f"error: {error}")
