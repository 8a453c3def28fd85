"""Accuracy and speed of slda and medlda at their defaults, beside LDA with a linear model and tomotopy.

Needs scikit-learn. tomotopy is timed where it can be imported.
"""

import importlib
import importlib.util
import json
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import gpufit, header, machine, parser, row
from corpora import lines
from sklearn.linear_model import LogisticRegression, Ridge

PAIR = ("alt.atheism", "talk.religion.misc")
PASSAGE_WORDS = 200
PEER_SECONDS = 25
Record = dict[str, Any]


@dataclass
class Task:
    """Training and test rows, in files."""

    train: list[Record]
    test: list[Record]
    folder: Path
    threads: int

    def __post_init__(self) -> None:
        self.folder.mkdir()
        for name, records in (("train", self.train), ("test", self.test)):
            self.path(name).write_text("".join(json.dumps(r) + "\n" for r in records))

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.jsonl"

    def run(self, command: str, *args: object) -> dict[str, Any]:
        return gpufit(command, *args, "--threads", self.threads, "--device", "cpu")

    def fit(self, model: str, topics: int, *flags: object) -> float:
        """Fit, and return the seconds that it took."""
        return float(self.run("fit", model, self.path("train"), "-k", topics, "-o", self.folder / "model", *flags)["fit_seconds"])

    def scores(self) -> dict[str, Any]:
        return self.run("eval", self.folder / "model", self.path("test"))

    def after_lda(self, topics: int, sweeps: int, estimator: Any) -> tuple[float, Any]:
        """Return LDA's seconds, and the predictions of a linear model on its mixtures."""
        seconds, mixtures = self.fit("lda", topics, "--iters", sweeps), {}
        for name in ("train", "test"):
            self.run("predict", self.folder / "model", self.path(name), "-o", self.folder / "mixtures.npy")
            mixtures[name] = np.load(self.folder / "mixtures.npy")
        return seconds, estimator.fit(mixtures["train"], labels(self.train)).predict(mixtures["test"])

    def tokens(self, name: str) -> list[list[str]]:
        """Return the words that the last model kept of each row."""
        out = self.folder / "tokens.jsonl"
        self.run("predict", self.folder / "model", self.path(name), "-o", out, "--token-topics", "--iters", 1)
        return [json.loads(line)["words"] for line in out.read_text().splitlines()]


def labels(records: list[Record]) -> Any:
    return np.array([r["label"] for r in records])


def rmse(predicted: Any, records: list[Record]) -> float:
    return float(np.sqrt(np.mean((predicted - labels(records)) ** 2)))


def passages() -> tuple[list[Record], list[Record]]:
    """Cut the addresses into passages. Every fifth address is held out whole."""
    train: list[Record] = []
    test: list[Record] = []
    for i, line in enumerate(lines("sotu/sotu.jsonl.gz")):
        address = json.loads(line)
        words = address["text"].split()
        starts = range(0, len(words), PASSAGE_WORDS)
        (test if i % 5 == 4 else train).extend({"label": address["year"], "text": " ".join(words[s : s + PASSAGE_WORDS])} for s in starts)
    return train, test


def classes(task: Task, large: int) -> None:
    header(["20 Newsgroups, 20 classes", "K", "Seconds", "Accuracy", "Macro F1", "Log loss", "Brier", "Target"])
    for command, topics, target in (
        ("medlda", 50, "0.77, in under 30 s"),
        ("medlda", large, "0.80 at the best K"),
        ("medlda --method svm", 50, ""),
        ("slda", 50, ""),
    ):
        model, *flags = command.split()
        seconds, s = task.fit(model, topics, *flags), task.scores()
        row(f"`{command}`", topics, f"{seconds:.1f}", *(f"{s[name]:.3f}" for name in ("accuracy", "macro_f1", "log_loss", "brier")), target)
    seconds, predicted = task.after_lda(50, 300, LogisticRegression(C=100, max_iter=300))
    row("`lda --iters 300`, then logistic regression", 50, f"{seconds:.1f}", f"{np.mean(predicted == labels(task.test)):.3f}", "", "", "", "well below")


def pair(task: Task) -> None:
    accuracies = []
    for seed in range(10):
        task.fit("medlda", 20, "--seed", seed)
        accuracies.append(task.scores()["accuracy"])
    header([" against ".join(PAIR), "Mean accuracy of 10 seeds", "Range", "Target"])
    row("`medlda`, K = 20", f"{statistics.mean(accuracies):.3f}", f"{min(accuracies):.3f} to {max(accuracies):.3f}", "0.80")


def sweeps(task: Task) -> None:
    """Time the iterations alone, the classifier's update included."""
    header(["Two classes of 20 Newsgroups (comp.* or not), K", "`lda` sweep, ms", "`medlda` sweep, ms", "Ratio", "Target"])
    for topics in (20, 50):
        rates = []
        for model in ("lda", "medlda"):
            result = task.run("bench", model, task.path("train"), "-k", topics, "--iters", 60)
            rates.append(1000 * result["tokens"] / result["runs"][0]["tokens_per_second"])
        row(topics, *(f"{ms:.1f}" for ms in rates), f"{rates[1] / rates[0]:.2f}", "2 or less")


def tomotopy(task: Task, topics: int) -> tuple[float, int, float]:
    """Return the seconds, sweeps and RMSE of tomotopy's sLDA on the same tokens, with the same noise as ours."""
    train, test, years = task.tokens("train"), task.tokens("test"), labels(task.train)
    noise = len(train) / sum(map(len, train))
    model = importlib.import_module("tomotopy").SLDAModel(k=topics, vars="l", glm_param=[noise], seed=1)
    for words, year in zip(train, years, strict=True):
        if words:
            model.add_doc(words, y=[(year - years.mean()) / years.std()])
    start = time.perf_counter()
    while time.perf_counter() - start < PEER_SECONDS and model.global_step < 100:
        model.train(20, workers=task.threads, callback_interval=0)
    seconds = time.perf_counter() - start
    kept = [i for i, words in enumerate(test) if words]
    docs = [model.make_doc(test[i]) for i in kept]
    model.infer(docs, iterations=50, workers=task.threads)
    predicted = np.array([model.estimate(doc)[0] for doc in docs]) * years.std() + years.mean()
    return seconds, model.global_step, rmse(predicted, [task.test[i] for i in kept])


def year(task: Task, topics: int) -> None:
    header([f"State of the Union passages, K = {topics}", "Sweeps", "Seconds", "RMSE, years", "Target"])
    seconds, predicted = task.after_lda(topics, 300, Ridge(alpha=0.1))
    row("`lda`, then ridge regression", 300, f"{seconds:.2f}", f"{rmse(predicted, task.test):.2f}", "")
    ours = [(n, task.fit("slda", topics, "--iters", n), task.scores()["rmse"]) for n in (20, 50, 100)]
    for n, seconds, error in ours:
        row("`slda`", n, f"{seconds:.2f}", f"{error:.2f}", "below LDA's, at the default 100" if n == 100 else "")
    if importlib.util.find_spec("tomotopy") is None:
        row("tomotopy", "", "unmeasured", "", "3x")
        return
    peer, steps, peer_error = tomotopy(task, topics)
    ratio = next((f"{peer / seconds:.1f}x" for _, seconds, error in ours if error <= peer_error), "not reached")
    row("tomotopy", steps, f"{peer:.2f}", f"{peer_error:.2f}", f"3x to the same RMSE: {ratio}")


def main() -> None:
    p = parser(__doc__)
    parts = ["classes", "pair", "sweeps", "year"]
    p.add_argument("--only", nargs="+", choices=parts, default=parts)
    p.add_argument("--large", type=int, default=80, help="the second number of topics for 20 classes")
    args = p.parse_args()
    print(f"{machine()}, {args.threads} threads")
    news = [[json.loads(line) for line in lines(f"20ng/{name}.jsonl.gz")] for name in ("train", "test")]
    with tempfile.TemporaryDirectory() as folder:

        def task(name: str, rows: list[list[Record]]) -> Task:
            return Task(rows[0], rows[1], Path(folder) / name, args.threads)

        if "classes" in args.only:
            classes(task("classes", news), args.large)
        if "pair" in args.only:
            pair(task("pair", [[r for r in rows if r["label"] in PAIR] for rows in news]))
        if "sweeps" in args.only:
            sweeps(task("sweeps", [[r | {"label": r["label"].startswith("comp.")} for r in rows] for rows in news]))
        if "year" in args.only:
            year(task("year", list(passages())), 50)


if __name__ == "__main__":
    main()
