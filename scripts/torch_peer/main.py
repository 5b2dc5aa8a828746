"""The command line, and the report."""

import argparse
import collections
import concurrent.futures
import datetime
import json
import multiprocessing
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

STATUSES = ("pass", "fail", "crash", "timeout", "unsupported", "known")


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="bench-torch",
        description="Times opsweep's cases in PyTorch on CUDA. Other arguments select cases, as for `opsweep bench`.",
        allow_abbrev=False,
    )
    parser.add_argument("--json", required=True, metavar="FILE", help="the report; - is the standard output")
    parser.add_argument("--opsweep", default=str(Path(__file__).parents[1] / "opsweep"), help="the program to use")
    parser.add_argument("--cache", choices=("cold", "warm"), default="cold")
    parser.add_argument("--tolerance", choices=("strict", "relaxed", "half"), default="relaxed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument(
        "--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16), help="processes that compile"
    )
    return parser.parse_known_args()


def list_cases(opsweep: str, selection: list[str]) -> list[str]:
    """The benchmark mode, unless the selection names a mode or makes cases of its own."""
    for mode in (["--mode", "benchmark"], []):
        done = subprocess.run(
            [opsweep, "list", "cases", *selection, *mode], capture_output=True, text=True, check=False
        )
        if done.returncode == 0:
            return [case for case in done.stdout.splitlines() if "expect=rejected" not in case]
    raise SystemExit(done.stderr.strip())


def make_report(
    options: argparse.Namespace, backends: list[dict[str, Any]], results: list[dict[str, Any]]
) -> dict[str, Any]:
    counts = collections.Counter(result["status"] for result in results)
    version = subprocess.run([options.opsweep, "--version"], capture_output=True, text=True, check=True).stdout.split()[
        -1
    ]
    return {
        "schema": "opsweep-report/1",
        "complete": True,
        "context": {
            "version": version,
            "action": "bench",
            "command": shlex.join(sys.argv),
            "seed": options.seed,
            "tolerance": options.tolerance,
            "date": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "host": {"name": platform.node(), "arch": platform.machine()},
            "labels": {},
            "backends": backends,
        },
        "summary": {"total": len(results), **{status: counts[status] for status in STATUSES}, "left_out": 0},
        "results": sorted(results, key=lambda result: result["id"]),
    }


def main() -> int:
    options, selection = parse_arguments()
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # The workers already fill the cores.
    try:
        import torch

        from .worker import BACKENDS, work
    except ImportError as error:
        print(f"bench-torch: {error}; it needs PyTorch with CUDA, and NumPy", file=sys.stderr)
        return 2
    if not torch.cuda.is_available():
        print("bench-torch: PyTorch sees no CUDA device", file=sys.stderr)
        return 2
    cases = list_cases(options.opsweep, [*selection, "--seed", str(options.seed)])
    jobs = max(min(options.jobs, len(cases)), 1)

    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as manager, concurrent.futures.ProcessPoolExecutor(jobs, spawning) as pool:
        waiting = manager.Queue()
        for case in [*cases, *[None] * jobs]:
            waiting.put(case)
        shared = (options, waiting, manager.Barrier(jobs), manager.Lock())  # type: ignore[attr-defined]
        shares = [future.result() for future in [pool.submit(work, *shared) for _ in range(jobs)]]

    driver = f"PyTorch {torch.__version__}"
    backends = [{"name": name, "device": shares[0][0], "driver": driver, "emulated": False} for name in BACKENDS]
    report = make_report(options, backends, [result for _, results in shares for result in results])
    if options.json == "-":
        print(json.dumps(report))
    else:
        Path(options.json).write_text(json.dumps(report) + "\n")
    summary = report["summary"]
    print(f"{summary['pass']} timed, {summary['fail']} wrong, {summary['unsupported']} unsupported", file=sys.stderr)
    return 1 if summary["fail"] else 0
