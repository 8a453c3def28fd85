"""Write the test files with the tools that users' files come from. The content is invented."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import scipy.sparse
from gensim import corpora, matutils
from sklearn.datasets import dump_svmlight_file

HERE = Path(__file__).parent
WORDS = ["ant", "bee", "cat", "dog", "eel"]
COUNTS = np.array(
    [[2, 0, 1, 0, 0], [0, 0, 0, 0, 0], [0, 300, 0, 0, 1], [1, 0, 0, 4, 2]]
)
POSTS = pd.DataFrame(
    {
        "ID": [1234567890123456789, 1234567890123456790, 1234567890123456791],
        "Day": pd.to_datetime(
            ["2024-01-02", "2024-03-04 15:30", "1999-12-31"], format="ISO8601"
        ),
        "Label": ["sea", "none", "food"],
        "Text": ['Ships, "boats"\nharbour', None, "Café bread 😀"],
    }
)


def counts(out: Path) -> None:
    """Write COUNTS in every format."""
    csr, frame = scipy.sparse.csr_matrix(COUNTS), pd.DataFrame(COUNTS, columns=WORDS)
    scipy.io.mmwrite(out / "scipy.mtx", csr)
    scipy.io.mmwrite(
        out / "columns.mtx", csr.tocsc().astype(float), comment="by column"
    )
    scipy.io.mmwrite(out / "array.mtx", COUNTS)
    scipy.sparse.save_npz(out / "csr.npz", csr)
    scipy.sparse.save_npz(
        out / "csc.npz", scipy.sparse.csc_array(COUNTS.astype("f4")), compressed=False
    )
    scipy.sparse.save_npz(out / "coo.npz", scipy.sparse.coo_array(COUNTS))
    np.savez_compressed(out / "dense.npz", COUNTS)
    np.save(out / "int.npy", COUNTS)
    np.save(out / "fortran.npy", np.asfortranarray(COUNTS.astype(">f2")))
    np.savetxt(out / "savetxt.txt", COUNTS)
    np.savetxt(out / "savetxt.csv", COUNTS, delimiter=",", header=",".join(WORDS))
    dump_svmlight_file(
        COUNTS,
        [1, -1, 1, 2],
        str(out / "zero.txt"),
        query_id=[1, 1, 2, 2],
        comment="from 0",
    )
    dump_svmlight_file(COUNTS, [1, -1, 1, 2], str(out / "one.svm"), zero_based=False)
    bag = list(matutils.Sparse2Corpus(csr, documents_columns=False))
    for name, kind in [
        ("gensim.mm", corpora.MmCorpus),
        ("gensim.bow", corpora.UciCorpus),
        ("gensim.dat", corpora.BleiCorpus),
    ]:
        kind.save_corpus(str(out / name), bag, id2word=dict(enumerate(WORDS)))
    frame.to_csv(out / "index.csv")
    frame.astype(float).to_csv(
        out / "german.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig"
    )
    pd.DataFrame(COUNTS).to_csv(out / "numbered.csv", index=False)
    frame.to_json(out / "pandas.jsonl", orient="records", lines=True)
    frame.to_json(out / "records.json", orient="records", indent=1)
    frame.to_json(out / "values.json", orient="values")
    frame.to_excel(out / "pandas.xlsx")
    types = {"ant": "uint8", "bee": "float16", "cat": "Int32", "dog": "float32"}
    frame.astype(types).set_axis([9, 7, 5, 8]).to_parquet(
        out / "pandas.parquet", row_group_size=3, compression="zstd"
    )
    pq.write_table(
        pa.table({"vector": COUNTS.astype(float).tolist()}), out / "lists.parquet"
    )
    decimals = {
        word: pa.array(
            [decimal.Decimal(int(n)) for n in frame[word]], pa.decimal128(9, 2)
        )
        for word in WORDS
    }
    pq.write_table(pa.table(decimals), out / "decimal.parquet", store_schema=False)


def posts(out: Path) -> None:
    """Write POSTS in every format."""
    POSTS.to_csv(out / "pandas.csv", index=False)
    POSTS.to_csv(out / "utf16.txt", index=False, sep="\t", encoding="utf-16")
    POSTS.to_json(out / "pandas.jsonl", orient="records", lines=True, date_format="iso")
    POSTS.to_parquet(out / "pandas.parquet")
    pq.write_table(
        pa.Table.from_pandas(POSTS),
        out / "spark.parquet",
        flavor="spark",
        compression="gzip",
        store_schema=False,
    )
    words = POSTS.assign(Text=POSTS["Text"].str.split(" "), Day=POSTS["Day"].dt.date)
    words.to_parquet(out / "words.parquet", data_page_version="2.0")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Posts")
    for cells in [
        ["Exported", datetime.date(2024, 5, 6)],
        [],
        list(POSTS),
        *POSTS.astype({"ID": str}).replace({np.nan: None}).values.tolist(),
    ]:
        sheet.append(cells)
    book.save(out / "openpyxl.xlsx")


def symmetric(out: Path) -> None:
    """Write the matrices that SciPy stores by one triangle."""
    lower = np.array([[0, 0, 0], [2, 0, 0], [3, 0.5, 0]])
    for name, matrix in [
        ("plain", lower + lower.T + np.diag([1, 0, 7])),
        ("skew", lower - lower.T),
    ]:
        scipy.io.mmwrite(out / f"{name}.mtx", scipy.sparse.coo_matrix(matrix))
        scipy.io.mmwrite(out / f"{name}-array.mtx", matrix)


for write in (counts, posts, symmetric):
    (HERE / write.__name__).mkdir(exist_ok=True)
    write(HERE / write.__name__)
