"""The code and value[x] of an Observation or of one of its components."""

from workup.catalogue import Absent, CodedValue, Quantity, SentValue, Term, Unusable
from workup.messages import off_scale
from workup.messages.fhir.references import codings
from workup.messages.fhir.shapes import Component

_UCUM = "http://unitsofmeasure.org"


def coded_value(source: str, element: Component) -> CodedValue:
    flags = (coding.code for concept in element.interpretation for coding in concept.coding)
    code = element.code
    title = code.text or next((each.display for each in code.coding if each.display), "")
    return CodedValue(source, codings(code), _value(element), off_scale(flags), title)


def _value(element: Component) -> SentValue:
    given: list[SentValue] = [
        Unusable("unsupported_value", "Only a quantity, code, text, integer or boolean is read.")
        for name in element.model_extra or {}
        if name.startswith("value")
    ]
    if quantity := element.value_quantity:
        coded = quantity.code if quantity.system in (None, _UCUM) else None
        given.append(Quantity(quantity.value, coded or quantity.unit, quantity.comparator))
    if concept := element.value_codeable_concept:
        texts = (concept.text, *(coding.display for coding in concept.coding))
        given.append(Term(codings(concept), tuple(text for text in texts if text)))
    if element.value_string is not None:
        given.append(Term(texts=(element.value_string,)))
    if element.value_integer is not None:
        given.append(Quantity(element.value_integer))
    if element.value_boolean is not None:
        given.append(element.value_boolean)
    if element.data_absent_reason is not None:
        reasons = {coding.code for coding in element.data_absent_reason.coding}
        return Absent("temp-unknown" in reasons, "not-applicable" in reasons and not given)
    if len(given) > 1:
        return Unusable("unsupported_value", "It holds more than one value.")
    return given[0] if given else None
