"""The other libraries' CCA. Runs in the peers' environment, and prints JSON."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np


def processor_s(task: Callable[[], object]) -> float:
    start_s = time.process_time()
    task()
    return time.process_time() - start_s


def main(path: str) -> None:
    import cca_zoo.linear
    import sklearn.cross_decomposition
    from statsmodels.multivariate.cancorr import CanCorr

    x, y = (np.load(path)[side] for side in "xy")
    correlations = CanCorr(x, y).cancorr
    quick = {
        "statsmodels": lambda: CanCorr(x, y),
        "cca-zoo": lambda: cca_zoo.linear.CCA(x.shape[1]).fit([x, y]),
    }
    seconds = {name: np.median([processor_s(fit) for _ in range(5)]) for name, fit in quick.items()}
    iterative = sklearn.cross_decomposition.CCA(x.shape[1])
    seconds["scikit-learn"] = processor_s(lambda: iterative.fit(x, y))
    print(json.dumps({"seconds": seconds, "correlations": correlations.tolist()}))


if __name__ == "__main__":
    main(sys.argv[1])
