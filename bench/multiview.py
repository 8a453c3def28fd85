"""Checks that multiview predicts a hidden view better than its word frequencies, and prints a Markdown table.

The views are the subject line and the body of 20 Newsgroups. The model is fitted to the
training posts at its default priors, and scored on the later test posts.
"""

import gzip
import json
import tempfile
from pathlib import Path

from common import DATA, gpufit, header, parser, row

VIEWS = ("subject", "body")


def write_views(split: str, folder: Path) -> Path:
    """Write a split's posts with the first line as the subject, and return the file."""
    path = folder / f"{split}.jsonl"
    with gzip.open(DATA / "20ng" / f"{split}.jsonl.gz", "rt", encoding="utf-8") as posts, path.open("w", encoding="utf-8") as out:
        for line in posts:
            post = json.loads(line)
            subject, _, body = post["text"].partition("\n")
            print(json.dumps({"id": post["id"], "label": post["label"], "subject": subject, "body": body}), file=out)
    return path


def main() -> None:
    p = parser(__doc__)
    p.add_argument("--topics", type=int, nargs="+", default=[20])
    p.add_argument("--iters", type=int, default=300)
    args = p.parse_args()
    flags = ("--threads", args.threads, "--device", "cpu")
    print(f"20 Newsgroups, {args.iters} sweeps: perplexity of each view of the test posts, given the other.")
    header(["K", "Hidden view", "Word frequencies", "multiview", "Change", "Target: lower"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train, test, model = write_views("train", folder), write_views("test", folder), folder / "model.gpufit"
        for topics in args.topics:
            gpufit("fit", "multiview", train, "--views", ",".join(VIEWS), "-k", topics, "--iters", args.iters, "-o", model, *flags)
            scores = gpufit("eval", model, test, *flags)
            for view in VIEWS:
                base, ours = scores[f"{view}_frequency_perplexity"], scores[f"{view}_hidden_perplexity"]
                row(topics, view, f"{base:,.0f}", f"{ours:,.0f}", f"{ours / base - 1:+.0%}", "met" if ours < base else "MISSED")


if __name__ == "__main__":
    main()
