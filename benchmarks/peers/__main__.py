"""Serves `Run.ask_peer`: python -m benchmarks.peers MODULE.FUNCTION QUESTION ANSWER"""

import importlib
import pickle
import sys
from pathlib import Path

if __name__ == "__main__":
    task, question, answer = sys.argv[1:]
    module, name = task.split(".")
    function = getattr(importlib.import_module(f"benchmarks.peers.{module}"), name)
    Path(answer).write_bytes(pickle.dumps(function(*pickle.loads(Path(question).read_bytes()))))
