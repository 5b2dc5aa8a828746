"""Seeded random cases beyond the datasets: each is a precommit case with some of its values drawn anew."""

import json
import random

import pytest

CASES_PER_OPERATOR = 150
# On OpenCL each new mix of types and options is another program to build.
OPENCL_SHARE = 8


def near(size, rng):
    return rng.choice([size, size, 1, rng.randint(1, 9), rng.randint(1, 70), max(size + rng.randint(-2, 2), 1)])


def redraw(key, text, rng):
    if key["name"] == "misalign":
        return str(rng.randint(0, 7))
    if key["kind"] == "shape" and text != "scalar":
        return "x".join(str(near(min(int(size), 3000), rng)) for size in text.split("x"))
    if key["kind"] == "quantization":
        return f"{2 ** rng.uniform(-9, 1):.6g}:{rng.choice([0, rng.randint(-128, 255)])}"
    if key["kind"] == "real":
        return f"{rng.choice([1, 1, -1]) * 2 ** rng.uniform(-4, 4):.6g}"
    if key["kind"] == "integer":
        return str(int(text) + rng.randint(-2, 2))
    if key["kind"] == "integers":
        return ":".join(str(int(part) + rng.randint(-1, 1)) for part in text.split(":"))
    return text


def elements(case):
    count = 1
    for size in case.split("/shape=")[1].split("/")[0].replace("scalar", "1").split("x"):
        count *= int(size)
    return count


def random_cases(opsweep, op):
    rng = random.Random(op["name"])
    keys = {key["name"]: key for key in op["params"]}
    parents = [case for case in opsweep.ids(op["name"]) if "expect=" not in case]
    groups = []
    for parent in rng.choices(parents, k=5 * CASES_PER_OPERATOR):
        values = dict(part.split("=") for part in parent.split("/")[1:])
        drawn = {
            name: redraw(keys[name], text, rng)
            for name, text in values.items()
            if name == "shape" or rng.random() < 0.4
        }
        groups.append({"op": op["name"], "sweep": values | drawn})
    (opsweep.folder / "random.json").write_text(json.dumps({"schema": "opsweep-dataset/1", "groups": groups}))
    valid = set(opsweep.ids("--dataset", "random.json")) - set(parents)
    cases = sorted(case for case in valid if elements(case) < 100_000)
    assert len(cases) >= 50, op["name"]
    return rng.sample(cases, min(len(cases), CASES_PER_OPERATOR))


@pytest.fixture
def cases(opsweep):
    ops = json.loads(opsweep("list", "ops", "--json", "-").stdout)["ops"]
    return [case for op in ops for case in random_cases(opsweep, op)]


def test_random_cases_pass_and_their_ids_parse_back(opsweep, cases):
    assert opsweep.ids(*cases) == cases
    for backend, chosen in [("cpu", cases), ("cl", cases[::OPENCL_SHARE])]:
        results = json.loads(opsweep("run", *chosen, "--backend", backend, "--seed", 11, "--json", "-").stdout)[
            "results"
        ]
        assert len(results) == len(chosen)
        # A random float product may leave float32's range in every element.
        assert {one.get("reason") for one in results} <= {None, "no element of this case can be judged"}
        assert sum(one["status"] == "pass" for one in results) > 0.98 * len(chosen)
