"""Times every model through the command line and the library, beside its peer, and ranks the gaps.

The inputs are generated, in the shapes that workloads.py lists. Each goes through reading,
fitting, predicting, scoring and reporting. --growth compares the usual input with one ten times
as large. --drivers goes on to each family's own driver, which holds quality equal on real data.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import all_peers
from common import ROOT, binary, gpufit, header, machine, parser, row
from workloads import WORKLOADS, Kind, Workload

STAGES = ("read", "fit", "predict", "eval", "report")
# Models that have no rule for stopping run this many iterations, as do their peers.
SWEEPS = 40
SAMPLERS = {"lda", "hdp", "nplda", "metalda", "ctm", "dtm", "medlda", "slda", "multiview", "rtm", "subtopics", "pmf"}
NEURAL = {"prodlda", "nvdm", "etm", "nbvae"}
# A model not named here gets the kinds that `gpufit models` says it takes.
KINDS: dict[str, tuple[Kind, ...]] = {
    "nmf": ("amounts", "text"), "poisson": ("amounts", "text"), "nbmf": ("amounts", "text"), "wasserstein": ("amounts",),
    "lsa": ("text",), "pca": ("numbers",), "ica": ("numbers",), "hierarchical": ("numbers",), "spectral": ("numbers",),
    "mallows": ("rankings",), "tensor": ("tensor",),
}
# These suit thousands of components. The others meet "large K" at 200.
MANY = {"lda", "hdp", "nplda", "kmeans", "hierarchical"}
# These have no more components than columns.
NARROW = {"pca", "ica", "nmf", "poisson", "nbmf"}
TARGETS = {"lda": 3, "hdp": 3, "metalda": 3, "dtm": 3, "ctm": 10, "gmm": 5, "nmf": 3, "plsi": 10}


@dataclass
class Call:
    """One finished process."""

    result: dict[str, Any]
    seconds: float
    processor: float
    peak_mib: float


class Failed(Exception):
    """A process was refused, or ran out of time."""


def call(cap: float, *command: object) -> Call:
    """Run a command that prints JSON. GNU time, being small, adds nothing to its peak memory."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        words = ["time", "-o", usage.name, "-f", "%U %S %M", "timeout", "-s", "KILL", cap, *command]
        done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise Failed(f"over {cap:g} s" if seconds >= cap else done.stderr.strip().splitlines()[-1][:120])
        user, system, peak = map(float, usage.read().split())
    return Call(json.loads(done.stdout), seconds, user + system, peak / 1024)


@dataclass
class Case:
    """One model on one workload."""

    model: str
    work: Workload
    root: Path
    threads: int
    cap: float
    calls: dict[str, Call] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"`{self.model}`, {self.work.kind}, {self.work.name}"

    def size(self) -> int:
        k = min(self.work.k, 5000 if self.model in MANY else 200, self.work.rows // 2 if self.model == "kmeans" else 5000)
        return min(k, self.work.width) if self.model in NARROW and self.work.kind != "text" else k

    def input(self, fitting: bool) -> list[object]:
        folder = self.work.folder(self.root)
        words: list[object] = [next(folder.glob("input.*")), "--threads", self.threads]
        if (folder / "labels.txt").exists():
            words += ["--label", folder / "labels.txt"]
        if fitting and self.work.kind == "text":
            words += ["--min-df", 2, *(["--views", "title,text"] if self.model == "multiview" else ["--text", "text"])]
            words += ["--time", "year"] if self.model == "dtm" else ["--links", folder / "links.csv"] if self.model == "rtm" else []
        return words

    def settings(self, iterations: int = 0) -> list[object]:
        iterations = iterations or (SWEEPS if self.model in SAMPLERS else 3 if self.model in NEURAL else 0)
        return ["-k", self.size(), *(["--iters", iterations] if iterations else [])]

    def command_line(self, iterations: int = 0) -> dict[str, float]:
        """Return each stage's seconds. All but reading and fitting are whole commands."""
        saved = self.root / "model.gpufit"
        commands: dict[str, list[object]] = {
            "fit": ["fit", self.model, *self.input(True), *self.settings(iterations), "-o", saved],
            "predict": ["predict", saved, *self.input(False), "-o", self.root / "rows.csv"],
            "eval": ["eval", saved, *self.input(False)],
            "report": ["report", saved, *self.input(False), "-o", self.root / "page.html"],
        }
        self.calls = {stage: call(self.cap, binary(), *words, "--json", "-q") for stage, words in commands.items()}
        fit = self.calls["fit"].result
        return {stage: c.seconds for stage, c in self.calls.items()} | {"read": fit["load_seconds"], "fit": fit["fit_seconds"]}

    def library(self) -> dict[str, float]:
        path, *flags = self.input(True)
        return call(3 * self.cap, binary("./bench/libtime"), *flags, *self.settings(), self.model, path).result

    def peer(self) -> tuple[str, float]:
        """Return a cell of the table, and the peer's seconds, which past the cap are a lower bound."""
        name, script = all_peers.name_of(self.model), ROOT / "bench" / "all_peers.py"
        if name is None:
            return "", 0
        try:
            done = call(self.cap, sys.executable, script, self.model, self.work.folder(self.root), self.size(), SWEEPS, self.threads).result
        except Failed as failure:
            return f"{name}: {failure}", 0
        return f"{name} {done['seconds']:.3f} ({done['nmi']:.2f})", done["seconds"]


def survey(cases: list[Case], peers: bool, library: bool) -> None:
    header(["Seconds: command / library", "K", "Read", "Fit", "Predict", "Score", "Report", "Peak, MiB", "NMI", "Peer's fit (NMI)", "Times"])
    gaps: list[tuple[float, str]] = []
    for case in cases:
        try:
            ways = [case.command_line(), *([case.library()] if library else [])]
        except Failed as failure:
            row(case, case.size(), failure)
            continue
        peer, seconds = case.peer() if peers else ("", 0)
        ratio, nmi = seconds / ways[0]["fit"], case.calls["eval"].result.get("nmi")
        row(case, case.size(), *(" / ".join(f"{way[stage]:.3f}" for way in ways) for stage in STAGES),
            round(max(c.peak_mib for c in case.calls.values())), "" if nmi is None else f"{nmi:.2f}", peer, f"{ratio:.1f}" if ratio else "")
        if 0 < ratio < (target := TARGETS.get(case.model, 2)):
            gaps.append((ratio / target, f"{case} | {ratio:.2f} | {target}"))
    header(["Gaps, the worst first", "Times the peer", "Target"])
    for _, gap in sorted(gaps):
        row(gap)


def growth(cases: list[Case]) -> None:
    """Both inputs get the same number of iterations. Processor time is steadier than the clock."""
    header(["Ten times the rows", "Fit's processor time", "Times", "Predicting, scoring and reporting", "Times", "Peak, MiB", "Times"])
    for case in cases:
        large = Case(case.model, case.work.times(10), case.root, case.threads, 5 * case.cap)
        try:
            case.command_line()
            large.command_line(0 if case.model in ("hierarchical", "spectral") else case.calls["fit"].result["iterations"])
        except Failed as failure:
            row(case, failure)
            continue
        before, after = ([c.calls["fit"].processor, sum(c.calls[s].processor for s in STAGES[2:]), max(x.peak_mib for x in c.calls.values())] for c in (case, large))
        row(case, *(cell for a, b in zip(before, after, strict=True) for cell in (f"{b:.1f}", f"{b / max(a, 0.01):.1f}")))


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--models", nargs="*", help="only these models")
    p.add_argument("--workloads", nargs="*", choices=sorted({w.name for w in WORKLOADS}), help="only these shapes")
    p.add_argument("--cap", type=float, default=15, help="seconds that one process may take")
    p.add_argument("--no-peers", action="store_true")
    p.add_argument("--no-library", action="store_true")
    p.add_argument("--growth", action="store_true", help="only measure growth")
    p.add_argument("--drivers", action="store_true", help="then run each family's driver, which takes over an hour")
    args = p.parse_args()
    print(f"{machine()}; `gpufit version` takes {1000 * min(call(args.cap, binary(), 'version', '--json').seconds for _ in range(5)):.0f} ms")
    with tempfile.TemporaryDirectory() as root:
        cases = [
            Case(model["name"], work, Path(root), args.threads, args.cap)
            for model in gpufit("models")["models"] if not args.models or model["name"] in args.models
            for work in WORKLOADS if work.kind in KINDS.get(model["name"], model["input"].split())
        ]
        if args.growth:
            growth([case for case in cases if case.work.name == "usual"])
        else:
            survey([case for case in cases if not args.workloads or case.work.name in args.workloads], not args.no_peers, not args.no_library)
    if args.drivers:
        for driver in sorted((ROOT / "bench").glob("*.py")):
            if "parser(__doc__)" in driver.read_text() and not os.path.samefile(driver, __file__):
                print(f"\n## {driver.name}", flush=True)
                subprocess.run([sys.executable, driver, "--threads", str(args.threads)], check=True)


if __name__ == "__main__":
    main()
