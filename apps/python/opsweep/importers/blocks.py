"""`--blocks`: which of a model's repeated blocks are kept."""

import re

from .._program import UsageError


class Blocks:
    def __init__(self, text: str | None) -> None:
        self.seen: set[int] = set()
        self.spans: list[range] = []
        for item in [] if text is None else text.split(","):
            ends = re.fullmatch(r"\s*(\d+)\s*(?:(?:\.\.|-)\s*(\d+)\s*)?", item)
            if not ends or int(ends[2] or ends[1]) < int(ends[1]):
                raise UsageError(f"--blocks has {item!r}; give numbers from 0 and rising ranges, such as 0,4..7")
            self.spans.append(range(int(ends[1]), int(ends[2] or ends[1]) + 1))

    def keeps(self, block: int | None) -> bool:
        """What lies outside every block, such as the embedding, is always kept."""
        if block is None:
            return True
        self.seen.add(block)
        return not self.spans or any(block in span for span in self.spans)

    def record(self) -> dict[str, list[int]]:
        """For the folder, once all nodes have been seen."""
        for span in self.spans:
            if not self.seen:
                raise UsageError("--blocks is given, but the names of the model's nodes have no block numbers")
            if span[-1] > max(self.seen):
                raise UsageError(f"--blocks has {span[-1]}, but the model's last block is {max(self.seen)}")
        return {"blocks": sorted(filter(self.keeps, list(self.seen)))} if self.spans else {}
