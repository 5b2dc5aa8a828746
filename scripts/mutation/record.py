"""What is known of the mutants so far. It is saved at each change, so that a run can be stopped and taken up again."""

import json
import threading
from collections.abc import Iterable
from pathlib import Path

from mutation.mutants import Mutant
from mutation.program import Result


class Record:
    def __init__(self, path: Path, mutants: list[Mutant]) -> None:
        self.path, self.lock = path, threading.Lock()
        self.names = [str(mutant) for mutant in mutants]
        stored = json.loads(path.read_text()) if path.exists() else {"mutants": self.names, "outcomes": {}, "done": []}
        if stored["mutants"] != self.names:
            raise SystemExit(f"{path} is of other kernels, --mutants or --seed; name a new file")
        self.outcomes: dict[str, Result] = stored["outcomes"]
        self.done: set[str] = set(stored["done"])

    def alive(self, mutants: Iterable[Mutant]) -> list[Mutant]:
        return sorted(mutant for mutant in mutants if str(mutant) not in self.outcomes)

    def kill(self, mutant: Mutant, failure: Result) -> None:
        outcome = "did not compile" if "did not compile" in failure["reason"] else "killed"
        details = {key: failure[key] for key in ("backend", "variant", "id", "status", "reason")}
        with self.lock:
            self.outcomes.setdefault(str(mutant), {"outcome": outcome, **details})
            self.save(f"{outcome}: {mutant}")

    def finish(self, step: str) -> None:
        with self.lock:
            self.done.add(step)
            self.save(f"done: {step}")

    def save(self, news: str) -> None:
        stored = {"mutants": self.names, "outcomes": self.outcomes, "done": sorted(self.done)}
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(stored, indent=1))
        draft.replace(self.path)
        print(news, flush=True)
