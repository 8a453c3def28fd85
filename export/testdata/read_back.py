"""Read an export with the tools that it is meant for, and print what they saw.

Usage: read_back.py tables|pyldavis DIR. The exit status is 77 where a tool is missing.
"""

import importlib.util
import json
import sys
from pathlib import Path

MISSING = 77


def read_tables(folder: Path) -> dict[str, object]:
    """Read the CSV files with pandas and the arrays with NumPy."""
    import numpy as np
    import pandas as pd

    words = pd.read_csv(folder / "components.csv", index_col=0, keep_default_na=False)
    rows = pd.read_csv(folder / "rows.csv", dtype={"id": str}, keep_default_na=False)
    components = np.load(folder / "components.npy")
    np.testing.assert_array_equal(words.to_numpy(np.float32).T, components)
    np.testing.assert_allclose(
        rows[words.columns], np.load(folder / "rows.npy"), rtol=1e-6
    )
    summary = pd.read_csv(folder / "summary.csv")
    np.testing.assert_allclose(summary["share"], np.load(folder / "shares.npy"))
    return {
        "words": list(words.index),
        "ids": list(rows["id"]),
        "values": components.ravel().tolist(),
    }


def read_pyldavis(folder: Path) -> dict[str, object]:
    """Prepare a visualisation as docs/export.md says."""
    import numpy as np
    import pyLDAvis

    arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    vocab = json.loads((folder / "vocab.json").read_text(encoding="utf-8"))
    prepared = pyLDAvis.prepare(
        **arrays,
        vocab=vocab,
        sort_topics=False,
        start_index=0,
        n_jobs=1,
        lambda_step=0.5,
    )
    topics = prepared.topic_order
    return {
        "words": [prepared.sorted_terms(topic=k)["Term"].iloc[0] for k in topics],
        "values": (prepared.topic_coordinates["Freq"] / 100).tolist(),
    }


def main() -> None:
    """Run the reader that the arguments name."""
    read, module = {
        "tables": (read_tables, "pandas"),
        "pyldavis": (read_pyldavis, "pyLDAvis"),
    }[sys.argv[1]]
    if importlib.util.find_spec(module) is None:
        sys.exit(MISSING)
    print(json.dumps(read(Path(sys.argv[2]))))


if __name__ == "__main__":
    main()
