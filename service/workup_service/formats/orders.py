"""Which of the advised tests must still be ordered, and their drafts for a clinician to sign."""

from collections.abc import Collection

from workup.catalogue import Catalogue, Codebook
from workup.messages import Patient
from workup_service.formats.fhir import Json, service_request
from workup_service.formats.views import Recommendation, SessionView
from workup_service.formats.wording import is_under_way, tests_to_order


def orders_to_place(
    advice: Recommendation, catalogue: Catalogue, unplaced: Collection[str]
) -> list[str]:
    """The tests to order now.

    `unplaced` are tests that the session marks as ordered, but that the patient's record does not
    show.
    """
    if advice.next is None:
        return []
    barred = {each.test for each in advice.warnings if each.code == "contraindicated"}
    placed = advice.model_copy(update={"pending": tuple(set(advice.pending) - set(unplaced))})
    # The rest of a round is still due when its first test is under way.
    rest = advice.next.together if catalogue.has_rounds else []
    marked = (test for test in advice.pending if test in unplaced)
    return [
        test
        for test in dict.fromkeys((*tests_to_order(placed, catalogue), *rest, *marked))
        if not (test in barred or is_under_way(test, placed, catalogue))
        and not is_bedside(test, catalogue)
    ]


def is_bedside(name: str, catalogue: Catalogue) -> bool:
    """Whether a test is a question or an examination, which needs no order. In doubt, it is not.

    A low price or a missing `delayed` is no proof, since many laboratory tests have both.
    """
    test = catalogue.tests[catalogue.test_index[name]]
    if test.delayed or test.turnaround or test.repeats or test.group:
        return False
    if test.turnaround == 0 or (test.cost == 0 and not test.codes):
        return True
    # Age and sex are asked, not ordered. A test at the same visit that costs no more than they do
    # is taken to be a question too.
    questions = (
        catalogue.test_of[column]
        for column in catalogue.columns
        if catalogue.finding(column).from_patient
    )
    return any(
        test is asked or (test.visit and test.visit == asked.visit and test.cost <= asked.cost)
        for asked in questions
    )


def draft_order(
    test: str,
    advice: SessionView,
    codebook: Codebook,
    patient_id: str,
    encounter_id: str | None = None,
) -> Json:
    """A draft ServiceRequest. `patient_id` is the record system's own, and is used unchanged."""
    context = {"subject": {"reference": f"Patient/{patient_id}"}}
    if encounter_id:
        context["encounter"] = {"reference": f"Encounter/{encounter_id}"}
    return service_request(test, advice, Patient(patient_id), codebook) | context
