"""A protocol is followed to the letter, through the decision step and the catalogue's rules."""

from itertools import product

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort
from tests.support.committee import COMMITTEE, RED_FLAGS, REQUIRES, ROUNDS, THRESHOLDS
from tests.support.protocols import PROTOCOL, following
from workup import load_model, save_model
from workup.advice import Case, advise
from workup.catalogue import Reading
from workup.decision import REFER, play

LOW = {"age": 40, "pain": "dull", "enzyme": 80}
MIDDLE = {"age": 40, "pain": "dull", "enzyme": 110, "pregnant": "no"}
HIGH = {"age": 70, "pain": "sharp", "enzyme": 120}


def advice(model, findings, **facts):
    readings = {
        name: value if value is None or isinstance(value, Reading) else Reading(value)
        for name, value in findings.items()
    }
    return advise(model, Case(readings, **facts))


def codes(answer):
    return [(w.code, w.finding or w.test) for w in answer.warnings if "protocol" in w.code]


def by_hand(age, pain, pregnant, enzyme, marker, size, *_):
    """The protocol as a clinician would work it, trying each value that a gap could hide."""
    ways = set()
    for sharp, raised in product(
        [0, 1] if np.isnan(pain) else [pain == 2], [0, 1] if np.isnan(enzyme) else [enzyme > 100]
    ):
        risk = int(sharp) + 2 * int(raised) + int(age >= 60)
        ways.add("well" if risk <= 0 else "ill" if risk >= 4 else "imaging")
    way = ways.pop() if len(ways) == 1 else "refer"
    if way == "imaging":
        size = np.nan if pregnant == 1 else size
        way = "ill" if size >= 25 else "well" if size < 22 else "refer"
    return "refer" if enzyme > 140 and np.isnan(marker) else way


@pytest.mark.parametrize("rules", [{}, ROUNDS, THRESHOLDS])
@pytest.mark.parametrize("known", [False, True])
def test_every_patient_gets_the_answer_worked_out_by_hand(rules, known):
    model, values = following(rules=rules), clinic_cohort(500, seed=3, missing=0.12).values
    ahead = np.array([0, 0, 0, 0, 1, 0, 1], bool) & known
    episodes = play(model, model.point(), values, known=ahead)
    given = np.where(
        episodes.disposition == REFER, "refer", np.take(["ill", "well"], episodes.diagnosis)
    )
    assert given.tolist() == [by_hand(*row) for row in values]
    assert set(given) == {"ill", "well", "refer"}
    assert not (episodes.asked == 5)[values[:, 2] == 1].any()


def test_the_answer_is_given_in_the_protocols_own_words():
    answer = advice(following(), MIDDLE | {"size": 26, "density": 45})
    assert answer.explanation.summary == (
        "Ill, by the protocol. At step 0 (bloods), score risk is 2: go to step 1. "
        "At step 1 (imaging), size is at least 25: answer Ill."
    )
    assert (answer.stop_reason, answer.diagnosis.disposition) == ("protocol", "rule_in")
    assert (answer.node, answer.explanation.steps, answer.explanation.evidence) == (1, [0, 1], [])


def test_a_failed_condition_is_worded_by_what_the_patient_has():
    model = following("""\
steps:
  one:
    order: pregnant
    then: [{when: {finding: pregnant, op: "==", value: no}, answer: well}, {refer: true}]
""")
    summary = advice(model, {"age": 40, "pregnant": "yes"}).explanation.summary
    assert summary.endswith("pregnant is yes: refer.")


def test_a_missing_finding_matters_only_if_it_could_change_the_branch():
    model = following()
    settled = advice(model, MIDDLE | {"pain": None})
    assert settled.next.test == "scan"
    assert "score risk is 2 to 3" in settled.explanation.summary
    assert codes(settled) == [("protocol_test_missing", "pain")]
    unsettled = advice(model, LOW | {"pain": None})
    assert (unsettled.diagnosis.disposition, unsettled.stop_reason) == ("refer", "unavailable")
    assert unsettled.diagnosis.unsettled_by.test == "pain"
    assert ("protocol_finding_missing", "pain") in codes(unsettled)


@pytest.mark.parametrize(("rule", "node"), [("{answer: ill}", 0), ("{go: imaging}", 1)])
def test_if_missing_may_answer_or_go_on(rule, node):
    model = following(PROTOCOL.replace("  imaging:", f"    if_missing: {rule}\n  imaging:"))
    answer = advice(model, LOW | {"enzyme": None, "pregnant": "no", "size": 30, "density": 45})
    assert (answer.diagnosis.label, answer.diagnosis.conclusive, answer.node) == ("ill", True, node)
    assert ("protocol_finding_missing", "enzyme") in codes(answer)


@pytest.mark.parametrize(
    ("size", "disposition"),
    [
        (Reading(25, ">="), "rule_in"),
        (Reading(22, "<"), "rule_out"),
        (Reading(22, "<="), "refer"),
        (Reading(30, "<"), "refer"),
    ],
)
def test_a_bound_takes_a_branch_only_if_all_its_values_would(size, disposition):
    answer = advice(following(), MIDDLE | {"size": size, "density": 45})
    assert answer.diagnosis.disposition == disposition
    assert ("size is only a bound" in answer.explanation.summary) == (disposition == "refer")


def test_bands_of_one_missing_finding_are_not_added_up():
    model = following("""\
scores:
  s:
    - when: [{finding: enzyme, op: ">", value: 90}, {finding: enzyme, op: "<", value: 120}]
      points: 1
    - {when: [{finding: enzyme, op: ">=", value: 120}], points: 2}
    - {when: [{finding: age, op: "<", value: 50}], points: -0.1}
steps:
  one: {order: enzyme, then: [{when: {score: s, op: ">", value: 1.9}, answer: ill}, {answer: well}]}
""")
    assert advice(model, {"age": 40, "enzyme": None}).diagnosis.disposition == "rule_out"
    assert advice(model, {"age": 60, "enzyme": None}).diagnosis.disposition == "refer"
    assert (
        advice(model, {"age": 60, "enzyme": Reading(120, "<")}).diagnosis.disposition == "rule_out"
    )


def test_an_open_branch_that_leads_to_the_same_answer_is_no_obstacle():
    model = following("""\
steps:
  one:
    order: [pain, enzyme]
    then:
      - {when: {finding: pain, op: "==", value: sharp}, answer: ill}
      - {when: {finding: enzyme, op: ">", value: 100}, answer: ill}
      - {answer: well}
""")
    assert advice(model, HIGH | {"pain": None}).diagnosis.disposition == "rule_in"
    assert advice(model, LOW | {"pain": None}).diagnosis.disposition == "refer"


def test_a_finding_that_is_still_to_be_reported_is_waited_for():
    answer = advice(following(), MIDDLE | {"density": 45})
    assert (answer.next.test, answer.next.findings, codes(answer)) == ("scan", ["size"], [])


def test_a_screen_comes_first_and_a_contraindicated_test_never():
    model, facts = following(), {"age": 40, "pain": "dull", "enzyme": 110}
    first = advice(model, facts)
    assert first.next.test == "pregnant"
    assert "calls for CT scan. pregnant must come first" in first.explanation.summary
    barred = advice(model, facts | {"pregnant": "yes"}).diagnosis
    assert (barred.disposition, barred.unsettled_by.obstacle) == ("refer", "contraindicated")


def test_a_budget_stops_the_protocol_and_never_counts_as_a_missing_result():
    model = following(PROTOCOL + "    if_missing: {answer: well}\n")
    answer = advice(model, {"age": 40, "pain": "dull", "enzyme": 110}, budget=50)
    assert (answer.stop_reason, answer.diagnosis.conclusive) == ("budget", False)
    assert (answer.diagnosis.unsettled_by.test, answer.node) == ("scan", 1)


def test_a_limit_on_tests_stops_it_only_short_of_an_answer():
    model, paid = following(max_tests=2), frozenset({"pain", "enzyme"})
    assert advice(model, LOW, paid=paid).stop_reason == "protocol"
    short = advice(model, MIDDLE, paid=paid)
    assert (short.stop_reason, short.diagnosis.conclusive) == ("max_tests", False)


def test_a_steps_tests_are_one_round_and_an_unordered_one_comes_first():
    wanted = advice(following(rules=ROUNDS), {"age": 40}).next
    assert (wanted.test, wanted.together, wanted.minutes) == ("pain", ["enzyme"], 45)
    assert advice(following(), {"age": 40}, pending=frozenset({"pain"})).next.test == "enzyme"


def test_a_referral_waits_for_no_test_that_the_protocol_never_reads():
    facts = MIDDLE | {"size": 23, "density": 45}
    answer = advice(following(), facts, pending=frozenset({"marker"}))
    assert (answer.stop_reason, answer.diagnosis.disposition) == ("protocol", "refer")


def test_the_catalogues_rules_override_it():
    assert advice(following(), HIGH | {"enzyme": 150}).next.test == "marker"
    required = following(rules=REQUIRES)
    assert advice(required, HIGH).next.test == "marker"
    withheld = advice(required, HIGH | {"marker": None})
    assert withheld.explanation.summary.startswith("Refer this patient: the protocol leads to Ill")
    flags = following(rules=RED_FLAGS)
    for facts, disposition in ((MIDDLE, "refer"), (HIGH, "rule_in")):
        answer = advice(flags, facts | {"enzyme": 138})
        assert (answer.stop_reason, answer.diagnosis.disposition) == ("red_flag", disposition)
    everyone_well = following("steps: {one: {then: {answer: well}}}", RED_FLAGS)
    assert advice(everyone_well, {"age": 40}).next.test == "enzyme"
    assert advice(everyone_well, {"age": 40, "enzyme": None}).diagnosis.disposition == "refer"


def test_a_known_result_that_it_passes_over_draws_a_warning():
    model = following()
    assert codes(advice(model, LOW)) == []
    answer = advice(model, LOW | {"size": 31, "density": 50, "grade": 16})
    assert (answer.diagnosis.disposition, codes(answer)) == (
        "rule_out",
        [("protocol_disagrees", None)],
    )


def test_it_survives_its_folder_and_only_its_meaning_makes_the_version(tmp_path):
    model, values = following(rules=COMMITTEE), clinic_cohort(100, missing=0.1).values
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    before, after = (play(each, each.point(), values) for each in (model, loaded))
    assert (before.asked == after.asked).all() and (before.disposition == after.disposition).all()
    assert following(f"# Approved\n{PROTOCOL}", COMMITTEE).version == loaded.version
    assert following(PROTOCOL.replace("25", "26"), COMMITTEE).version != loaded.version
