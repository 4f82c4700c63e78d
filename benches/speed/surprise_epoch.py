"""Prints the seconds that scikit-surprise's SVD takes for an epoch over the cells in a file."""

import sys
import time
from collections import defaultdict

import numpy as np  # type: ignore[import-not-found, unused-ignore]
from surprise import SVD, Trainset  # type: ignore


def main(path: str, rank: int, epochs: int) -> None:
    cells = np.fromfile(path, dtype=[("row", "<u4"), ("column", "<u4"), ("value", "<f4")])
    rows, columns = (int(cells[side].max()) + 1 for side in ("row", "column"))
    by_row = defaultdict(list)
    for part in np.array_split(cells, 100):
        for row, column, value in part.tolist():
            by_row[row].append((column, value))
    trainset = Trainset(by_row, {}, rows, columns, len(cells), (-100, 100), {}, {})
    assert trainset.global_mean is not None  # It is worked out on first use, which is not part of an epoch.

    started = time.perf_counter()
    SVD(n_factors=rank, n_epochs=epochs).fit(trainset)
    print((time.perf_counter() - started) / epochs)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
