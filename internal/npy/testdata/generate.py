"""Write numpy.npz, the arrays by which the tests judge the reader against NumPy itself."""

from pathlib import Path
from typing import Any

import numpy as np

cube = np.arange(120).reshape(2, 3, 4, 5)
arrays: dict[str, Any] = {
    f"count_{name}_{kind}_{layout}": np.array(cube.astype(order + kind), order=layout)
    for kind in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
    for name, order, layout in (("little", "<", "C"), ("big", ">", "F"))
}
halves = np.array([0, -0.0, 6e-8, -6e-5, 0.333, 65504, np.inf, -np.inf], dtype="f2")
arrays |= {
    "halves": halves,
    "halves_wide": halves.astype("f4"),
    "bools": np.array([True, False]),
    "bytes": np.array(b"csr", dtype="S5"),
    "unicode": np.array(["né", "月"], dtype=">U3"),
    "objects": np.array([None]),
    "complex": np.array([1j]),
    "fields": np.zeros(1, dtype=[("a", "f4")]),
    "dates": np.array(["2001"], dtype="M8[D]"),
}
np.savez_compressed(Path(__file__).with_name("numpy.npz"), **arrays)
