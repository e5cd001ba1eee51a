"""Records what a release decides for invented cases, on every kind of model in the archives.

    cd RELEASE && python -P PATH/keep.py release-0.2.0.json.gz 16

RELEASE is a checkout of that release, and 16 is the number of cases for each model.
"""

import gzip
import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from workup import load_model
from workup.advice import Case, advise
from workup.catalogue import Reading, catalogue_data, parse_catalogue

STORED = Path(__file__).parents[1]
RULES = {
    "thresholds": {"rule_out": 0.05, "rule_in": 0.9},
    "red_flags": [{"when": {"finding": "enzyme", "op": ">", "value": 135}, "message": "Call"}],
    "must_order": [
        {"when": {"finding": "enzyme", "op": ">", "value": 120}, "test": "biopsy"},
        {"test": "pain"},
    ],
    "diagnoses": {"ill": {"title": "Ill", "requires": ["marker"]}, "well": "Well"},
}
TURNAROUNDS = {"pregnant": 10, "enzyme": 45, "marker": 60, "scan": 90, "biopsy": 240}


def archived_models(folder):
    """Each archived model and, for one of each kind of policy, copies under further rules."""
    models = {}
    for archive in ("format-1-hospital", "release-0.2.0"):
        shutil.unpack_archive(STORED / f"{archive}.zip", folder / archive)
        for path in sorted((folder / archive / "models").iterdir()):
            models[f"{archive}/{path.name}"] = load_model(path)
    for kind in ("floor", "committee", "flowchart", "dagger", "paper-sampled"):
        model = models[name := f"release-0.2.0/{kind}"]
        models |= variants(name, model)
    return models


def variants(name, model):
    data = catalogue_data(model.catalogue)
    tests = [test | {"turnaround": TURNAROUNDS.get(test["name"])} for test in data["tests"]]
    changes = {
        "rules": RULES,
        "turnarounds": RULES | {"tests": tests},
        "waiting": {"tests": tests, "waiting_price": 20, "min_confidence": 0.8},
    }
    models = {
        f"{name}+{change}": replace(model, catalogue=parse_catalogue(data | fields))
        for change, fields in changes.items()
    }
    limited = {f"{name}+limit": model, f"{name}+turnarounds+limit": models[f"{name}+turnarounds"]}
    return models | {key: replace(each, max_tests=3) for key, each in limited.items()}


def invented_result(model, name, illness, rng):
    finding = model.catalogue.finding(name)
    if finding.choices:
        return [str(rng.choice(finding.level_names)), None]
    seen = model.reference["findings"][name]
    value = seen["low"] + (seen["high"] - seen["low"]) * rng.beta(2 + illness, 4 - illness)
    return [round(value, 1), str(rng.choice(["<", ">"])) if rng.random() < 0.04 else None]


def invented_cases(model, rng):
    """Each state of one work-up, in which the advice is often followed and sometimes not."""
    tests, illness = {test.name: test for test in model.catalogue.tests}, 2 * rng.random()
    price = float(rng.choice(model.error_prices))
    budget = round(model.rules.full_cost * rng.random() ** 2, 1) if rng.random() < 0.4 else None
    case = {"readings": {}, "unavailable": [], "pending": [], "paid": [], "settled": []}
    case |= {"spent": 0.0, "budget": budget}
    astray = rng.choice([0, 0.15, 0.5])
    for _ in range(12):
        yield price, json.loads(json.dumps(case))
        advised = advise(model, as_case(case), price).next
        left = [n for n, test in tests.items() if not case["readings"].keys() >= {*test.columns}]
        if not left or (advised is None and rng.random() >= astray):
            return
        followed = advised is not None and rng.random() >= astray
        name = str(rng.choice([advised.test, *advised.together] if followed else left))
        event = rng.choice(["result", "unavailable", "pending", "null", "part", "known"], p=ODDS)
        if event in ("unavailable", "pending") and astray:
            case[event] = sorted({*case[event], name})
            continue
        columns = tests[name].columns[:1] if event == "part" and astray else tests[name].columns
        for marks in ("unavailable", "pending"):
            case[marks] = [each for each in case[marks] if each != name]
        empty = event == "null" and astray
        for column in columns:
            result = None if empty else invented_result(model, column, illness, rng)
            case["readings"].setdefault(column, result)
        if not empty and name not in case["paid"] + case["settled"]:
            paid = np.array([each in case["paid"] for each in tests])
            if event != "known":
                case["spent"] += float(model.rules.prices(paid)[list(tests).index(name)])
            case["settled" if event == "known" else "paid"].append(name)


ODDS = [0.55, 0.13, 0.13, 0.06, 0.06, 0.07]


def as_case(case):
    readings = {name: found and Reading(*found) for name, found in case["readings"].items()}
    tests = {key: frozenset(case[key]) for key in ("unavailable", "pending", "paid", "settled")}
    return Case(readings=readings, spent=case["spent"], budget=case["budget"], **tests)


def decision_of(answer):
    test, end = answer.next, answer.diagnosis
    guess = end and (getattr(end, "best_guess", None) or end)
    return {
        "stop_reason": answer.stop_reason,
        "node": answer.node,
        "next": test and [test.test, test.together, test.cost, test.pending],
        "end": end and [guess.label, end.conclusive, end.disposition],
        "flags": [each.message for each in answer.warnings if each.code == "red_flag"],
    }


def recorded(model, count, describe=decision_of):
    rng, found = np.random.default_rng(0), {}
    while len(found) < count:
        states = list(invented_cases(model, rng))
        # Work-ups begin alike, and differ most at their ends.
        for price, case in [states[-1], states[rng.integers(len(states))]]:
            answer = advise(model, as_case(case), price)
            found[json.dumps([price, case])] = [price, case, describe(answer)]
    return list(found.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, gzip.open(sys.argv[1], "xt") as file:
        models = archived_models(Path(scratch))
        json.dump({name: recorded(each, int(sys.argv[2])) for name, each in models.items()}, file)
