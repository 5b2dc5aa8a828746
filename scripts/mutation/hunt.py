"""Runs the cases on mutants.

A sweep compiles about a thousand programs, which is too slow to repeat for each mutant. So each is first tried alone
on a few programs that hold it, which kills most. The rest are applied together for one whole sweep. At a failure they
are halved, on that case, until it is known which of them fail it alone. Those are killed, and the sweep goes on without
them. Two mutants that hide each other would count as survivors.
"""

import itertools
import math
import sys
from dataclasses import dataclass, field

from mutation.builds import Build
from mutation.mutants import Mutant, mutated
from mutation.program import Opsweep, Result, Sources, first_failure
from mutation.record import Record
from mutation.survey import Survey

# More would leave cores idle at the end of the sweep, and fewer would open the device too often.
BUILDS_PER_BATCH = 12


@dataclass(frozen=True)
class Hunt:
    opsweep: Opsweep
    sources: Sources
    mutants: list[Mutant]
    survey: Survey
    record: Record
    timeout: float
    unchanged_status: dict[tuple[str, str, float], str] = field(default_factory=dict)

    def builds_to_try(self, mutant: Mutant, count: int) -> list[Build]:
        """The one with the most cases, and then those that differ most from the earlier ones."""
        left = [build for build, contents in self.survey.items() if mutant in contents.ranks]
        chosen: list[Build] = []
        seen: set[str] = set()

        def promise(build: Build) -> tuple[int, float]:
            contents = self.survey[build]
            novelty = len(build.traits() - seen) if seen else 1
            return contents.ranks[mutant], novelty * math.log(len(contents.cases) + 1)

        while left and len(chosen) < count:
            best = max(left, key=promise)
            left.remove(best)
            chosen.append(best)
            seen |= best.traits()
        return chosen

    def try_alone(self, mutant: Mutant, build: Build) -> None:
        if self.record.alive([mutant]):
            failure = first_failure(self.run([mutant], build.variant, self.survey[build].cases))
            if failure and self.passes_unchanged(failure):
                self.record.kill(mutant, failure)

    def batches(self) -> list[list[Build]]:
        """Each has one variant. Every variant gets one batch before any gets a second."""
        rounds = []
        for _, group in itertools.groupby(self.survey, lambda build: (build.op, build.variant)):
            builds = list(group)
            count = math.ceil(len(builds) / BUILDS_PER_BATCH)
            rounds += [(number, builds[number::count]) for number in range(count)]
        rounds.sort(key=lambda batch: (batch[1][0].variant.endswith("_portable"), batch[0]))
        return [builds for _, builds in rounds]

    def try_together(self, batch: list[Build]) -> None:
        variant = batch[0].variant
        left = {case: build for build in batch for case in self.survey[build].cases}
        while left and (suspects := self.record.alive(self.mutants)):
            results = self.run(suspects, variant, list(left))
            finished = {result["id"] for result in results}
            if failure := first_failure(results):
                build = left[failure["id"]]
                ranks = self.survey[build].ranks
                for rank in (3, 2, 1, 0):
                    group = self.record.alive(mutant for mutant in suspects if ranks.get(mutant, 0) == rank)
                    if self.blame(group, variant, failure["id"]):
                        break
                if self.record.alive(suspects) == suspects:
                    print(f"left out: {build}, as no single mutant explains {failure['id']}", file=sys.stderr)
                    finished |= set(self.survey[build].cases)
                else:
                    finished.remove(failure["id"])  # It may kill others too.
            left = {case: build for case, build in left.items() if case not in finished}

    def blame(self, suspects: list[Mutant], variant: str, case: str, known_to_fail: bool = False) -> bool:
        """Kills each of the suspects that fails the case alone. Says whether they fail it together."""
        living = self.record.alive(suspects)
        if not living:
            return known_to_fail
        if len(living) == 1 or living != suspects or not known_to_fail:
            failure = first_failure(self.run(living, variant, [case]))
            if failure is None:
                return known_to_fail
            if len(living) == 1:
                if self.passes_unchanged(failure):
                    self.record.kill(living[0], failure)
                return True
        half = len(living) // 2
        first_half_fails = self.blame(living[:half], variant, case)
        self.blame(living[half:], variant, case, known_to_fail=not first_half_fails)
        return True

    def passes_unchanged(self, failure: Result) -> bool:
        """PoCL compiles within a kernel's time, so a timeout counts only where the true kernel is far from one."""
        share = 1 / 3 if failure["status"] == "timeout" else 1
        key = (failure["variant"], failure["id"], share)
        if key not in self.unchanged_status:
            self.unchanged_status[key] = self.run([], failure["variant"], [failure["id"]], share)[0]["status"]
        if self.unchanged_status[key] == "pass":
            return True
        print(f"not counted: {failure['id']} does not pass in {failure['variant']} with no mutant", file=sys.stderr)
        return False

    def run(self, mutants: list[Mutant], variant: str, cases: list[str], share_of_timeout: float = 1) -> list[Result]:
        """Up to the first failure."""
        flags = ["--fail-fast", "--timeout", str(self.timeout * share_of_timeout)]
        results = self.opsweep.run(mutated(self.sources, mutants), variant, cases, *flags)
        return [{**result, "variant": variant} for result in results]
