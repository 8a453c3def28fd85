"""The real corpora as bags of words, split into training and held-out documents."""

import gzip
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import DATA

Docs = list[list[int]]


@dataclass
class Corpus:
    """Documents of word ids. Every word occurs in train, as the peers require."""

    words: int
    train: Docs
    test: Docs

    def write(self, docs: Docs, path: Path) -> Path:
        """Write documents as a UCI bag of words."""
        lines = [f"{d + 1} {w + 1} {n}\n" for d, doc in enumerate(docs) for w, n in sorted(Counter(doc).items())]
        path.write_text(f"{len(docs)}\n{self.words}\n{len(lines)}\n" + "".join(lines))
        return path


def lines(name: str) -> list[str]:
    with gzip.open(DATA / name, "rt", encoding="utf-8") as f:
        return list(f)


def uci(name: str) -> Docs:
    text = lines(name)
    docs: Docs = [[] for _ in range(int(text[0]))]
    for line in text[3:]:
        d, w, n = map(int, line.split())
        docs[d - 1] += [w - 1] * n
    return docs


def ldac(name: str) -> Docs:
    items = [[item.split(":") for item in line.split()[1:]] for line in lines(name)]
    return [[int(w) for w, n in doc for _ in range(int(n))] for doc in items]


def spaced(name: str) -> Docs:
    """Read JSON Lines whose text is already tokenised."""
    ids: dict[str, int] = {}
    return [sorted(ids.setdefault(w, len(ids)) for w in json.loads(line)["text"].split()) for line in lines(name)]


def joined(train: Docs, test: Docs) -> Corpus:
    ids = {w: i for i, w in enumerate(sorted({w for doc in train for w in doc}))}
    train, test = ([[ids[w] for w in doc if w in ids] for doc in docs] for docs in (train, test))
    return Corpus(len(ids), [doc for doc in train if doc], [doc for doc in test if len(doc) > 1])


def every_tenth(docs: Docs) -> Corpus:
    return joined([doc for d, doc in enumerate(docs) if d % 10 != 9], docs[9::10])


CORPORA: dict[str, Callable[[], Corpus]] = {
    "20ng": lambda: joined(uci("20ng/docword.train.txt.gz"), uci("20ng/docword.test.txt.gz")),
    "nips": lambda: every_tenth(uci("nips/docword.nips.txt.gz")),
    "kos": lambda: every_tenth(uci("kos/docword.kos.txt.gz")),
    "ap": lambda: every_tenth(ldac("ap/ap.dat.gz")),
    "snippets": lambda: every_tenth(spaced("websnippets/train.jsonl.gz")),
    "cora": lambda: every_tenth(spaced("cora/docs.jsonl.gz")),
}
