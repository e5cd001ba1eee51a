"""The catalogue as a whole, with its diagnoses, and the checks across its entries."""
# ruff: noqa: RUF012  # pydantic copies a mutable default for each entry

import graphlib
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from workup.catalogue.conditions import (
    Conditions,
    Criterion,
    MustOrder,
    RedFlag,
    Thresholds,
    check_condition,
)
from workup.catalogue.derived import Derived, compile_formulas
from workup.catalogue.fields import (
    Amount,
    CatalogueEntry,
    Code,
    EntryError,
    Number,
    Text,
    Texts,
    match_key,
    refuse_repeats,
    require_known,
)
from workup.catalogue.finding import Finding, check_category
from workup.catalogue.formula import Formula, Program
from workup.catalogue.repeats import (
    Repeat,
    check_repeated_findings,
    check_repeated_tests,
    inherit,
    pair_repeats,
)
from workup.catalogue.tests import Test


class Diagnosis(CatalogueEntry):
    title: str | None = None
    codes: tuple[Code, ...] = ()
    requires: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _from_title(cls, value: Any) -> Any:
        return {"title": value} if value is None or isinstance(value, str) else value


class Catalogue(CatalogueEntry):
    """The tests on offer, their prices and findings, the diagnoses and the clinical rules.

    Training completes it: a model's catalogue lists every diagnosis and every category.
    """

    label: Text
    tests: tuple[Test, ...] = Field(min_length=1)
    title: str | None = None
    positive: Text | None = None
    ignore: Texts = ()
    categorical: Texts = ()
    missing: Texts = ()
    label_aliases: Texts = ()
    currency: Text = "unit"
    findings: dict[Text, Finding] = {}
    derived: dict[Text, Derived] = {}
    diagnoses: dict[Text, Diagnosis] = {}
    error_costs: dict[Text, dict[Text, Amount]] = {}
    intended_use: str | None = None
    card: dict[str, str] = {}
    min_confidence: Annotated[Number, Field(ge=0, le=1)] | None = None
    eligibility: Conditions = ()
    must_order: tuple[MustOrder, ...] = ()
    thresholds: Thresholds | None = None
    red_flags: tuple[RedFlag, ...] = ()
    # Gives dispositions without thresholds or red flags. Training sets it for a referring protocol.
    referrals: bool = False
    referral_cost: Amount | None = None
    refer_to: Text | None = None  # the test that referred patients are sent for
    waiting_price: Amount | None = None  # per hour
    _reference_test: Test | None = PrivateAttr(None)

    @property
    def reference_test(self) -> Test | None:
        """The test that `refer_to` names. It is not among `tests`, so nothing can ask for it."""
        return self._reference_test

    def with_reference_apart(self) -> "Catalogue":
        """A copy without the `refer_to` test, whose price and burden become the referral cost."""
        if self.refer_to is None:
            return self
        reference = self.tests[self.test_index[self.refer_to]]
        entries = {name: getattr(self, name) for name in type(self).model_fields}
        entries["tests"] = tuple(test for test in self.tests if test is not reference)
        entries["referral_cost"] = reference.cost + reference.burden
        apart = self.model_construct(**entries)
        apart._reference_test = reference
        return apart

    @property
    def prices_a_miss(self) -> bool:
        """Whether `error_costs` says what it costs to miss the `positive` diagnosis."""
        positive = match_key(self.positive or "")
        return any(row for true, row in self.error_costs.items() if match_key(true) == positive)

    @property
    def has_dispositions(self) -> bool:
        """Whether each answer rules out, rules in or refers."""
        return bool(self.thresholds or self.red_flags or self.referrals or self.refer_to)

    @cached_property
    def has_rounds(self) -> bool:
        """Whether tests are ordered in rounds, each of a known length."""
        return any(test.turnaround is not None or test.repeats for test in self.tests)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every finding, test by test. Arrays of findings have this order."""
        return tuple(column for test in self.tests for column in test.columns)

    @cached_property
    def all_findings(self) -> tuple[str, ...]:
        """The columns, and then the derived findings."""
        return (*self.columns, *self.derived)

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        return compile_formulas(self)

    @cached_property
    def programs(self) -> tuple[Program, ...]:
        """The compiled formula of each derived finding, in the form that `with_derived` takes."""
        return tuple(formula.program for formula in self.formulas.values())

    def inputs(self, finding: str) -> tuple[str, ...]:
        """The columns from which a derived finding is worked out. A column is its own input."""
        if finding not in self.derived:
            return (finding,)
        return tuple(self.columns[column] for column in self.formulas[finding].inputs)

    def tests_read(self, criterion: Criterion) -> list[str]:
        """The tests whose results a condition reads."""
        columns = (name for each in criterion.alternatives for name in self.inputs(each.finding))
        return list(dict.fromkeys(self.test_of[column].name for column in columns))

    @cached_property
    def column_index(self) -> dict[str, int]:
        return {column: index for index, column in enumerate(self.columns)}

    @cached_property
    def test_index(self) -> dict[str, int]:
        return {test.name: index for index, test in enumerate(self.tests)}

    @cached_property
    def test_of(self) -> dict[str, Test]:
        """The test that gives each finding."""
        return {column: test for test in self.tests for column in test.columns}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Every diagnosis. Arrays of probabilities have this order."""
        return tuple(self.diagnoses)

    @cached_property
    def repeats(self) -> dict[str, Repeat]:
        """The repeat findings, each listed after the finding that it repeats."""
        return pair_repeats(self.tests)

    def original(self, column: str) -> str:
        """The first finding of a repeat's series. Any other finding is its own original."""
        return self.repeats[column].original if column in self.repeats else column

    def repeats_of(self, original: str) -> list[Repeat]:
        """The repeats of a finding, each listed after the one that it repeats."""
        return [repeat for repeat in self.repeats.values() if repeat.original == original]

    def minutes(self, test: Test) -> float:
        """The minutes from ordering a test to its result.

        A repeat is ordered once the earlier result is back, and first waits for its window.
        """
        if test.repeats is None or test.after is None:
            return test.turnaround or 0.0
        elapsed = self.tests[self.test_index[test.repeats]].turnaround or 0.0
        return max(test.after[0] - elapsed, 0.0) + (test.turnaround or 0.0)

    def is_category(self, column: str) -> bool:
        """Whether the finding is categorical, even if training has not yet found its choices."""
        listed = map(self.original, self.categorical)
        return bool(self.finding(column).choices) or self.original(column) in listed

    def finding(self, column: str) -> Finding:
        """The finding's entry, plus what it inherits as a repeat and the catalogue's `missing`."""
        return self._completed_findings.get(column, _UNDESCRIBED)

    @cached_property
    def _completed_findings(self) -> dict[str, Finding]:
        findings = dict(self.findings)
        for column in self.columns if self.missing else ():
            own = findings.get(column, _UNDESCRIBED)
            shared = (text for text in self.missing if match_key(text) not in own.level_of)
            missing = tuple(dict.fromkeys((*own.missing, *shared)))
            findings[column] = own.model_copy(update={"missing": missing})
        for column, repeat in self.repeats.items():
            original = findings.get(repeat.original, _UNDESCRIBED)
            findings[repeat.original] = original.model_copy(update={"take": "first"})
            findings[column] = inherit(findings.get(column, _UNDESCRIBED), original)
        for name, entry in self.derived.items():
            findings[name] = Finding(title=entry.title, unit=entry.unit, decimals=entry.decimals)
        return findings

    def finding_title(self, column: str) -> str:
        """The finding's title. If it has none and is its test's only finding, the test's title."""
        test = self.test_of.get(column)
        alone = test.title if test and len(test.columns) == 1 else None
        return self.finding(column).title or alone or column

    def diagnosis_title(self, label: str) -> str:
        return self.diagnoses[label].title or label

    def screens(self, test: Test) -> set[str]:
        """The other tests whose findings could contraindicate `test`, and so come before it."""
        read = {name for rule in test.contraindicated_if for name in self.tests_read(rule)}
        return read - {test.name}

    def prerequisites(self, test: Test) -> set[str]:
        return set(test.needs) | self.screens(test)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_names(self)
        check_repeated_tests(self.tests)
        check_repeated_findings(self.repeats, self.findings)
        _ = self.formulas  # compiling them checks them
        _check_rules(self)
        _check_referrals(self)
        _check_reference_test(self)
        if self.waiting_price and not self.has_rounds:
            raise ValueError("waiting_price needs a 'turnaround', in minutes, on the slow tests")
        return self


def _check_names(catalogue: Catalogue) -> None:
    refuse_repeats("test", (test.name for test in catalogue.tests))
    refuse_repeats("column", (*catalogue.columns, catalogue.label, *catalogue.ignore))
    aliases = (alias for finding in catalogue.findings.values() for alias in finding.aliases)
    headers = (*catalogue.columns, catalogue.label, *aliases, *catalogue.label_aliases)
    refuse_repeats("column or alias", headers)
    for name in catalogue.derived.keys() & {*headers, *catalogue.findings}:
        problem = f"'{name}' is also the name of a column or has an entry under 'findings'"
        raise EntryError(("derived", name), problem)
    for column in catalogue.findings:
        require_known("findings", column, catalogue.columns)
    for column in catalogue.categorical:
        require_known(
            "categorical", column, (*catalogue.columns, *catalogue.ignore, catalogue.label)
        )
        if column in catalogue.findings:
            check_category(catalogue.findings[column], f"'{column}'")
    for test in catalogue.tests:
        for required in test.requires:
            require_known(f"requires of '{test.name}'", required, catalogue.test_index)
    for label, diagnosis in catalogue.diagnoses.items():
        for required in diagnosis.requires:
            require_known(f"requires of the diagnosis '{label}'", required, catalogue.test_index)


def _check_rules(catalogue: Catalogue) -> None:
    for rule in catalogue.must_order:
        require_known("must_order", rule.test, catalogue.test_index)
    criteria = (
        *catalogue.eligibility,
        *(condition for rule in catalogue.must_order for condition in rule.when),
        *(condition for flag in catalogue.red_flags for condition in flag.when),
        *(condition for test in catalogue.tests for condition in test.contraindicated_if),
    )
    for condition in (each for criterion in criteria for each in criterion.alternatives):
        require_known("a condition", condition.finding, catalogue.all_findings)
        categorical = catalogue.is_category(condition.finding)
        check_condition(condition, catalogue.finding(condition.finding), categorical=categorical)
    order = {test.name: catalogue.prerequisites(test) for test in catalogue.tests}
    try:
        graphlib.TopologicalSorter(order).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"these tests wait for each other: {' → '.join(error.args[1])}") from None


def _check_referrals(catalogue: Catalogue) -> None:
    refers = catalogue.has_dispositions or catalogue.min_confidence
    if catalogue.referral_cost is not None and not refers:
        raise ValueError(
            "referral_cost needs 'thresholds', 'red_flags' or 'min_confidence' "
            "or, for a protocol that refers, 'referrals: true'"
        )
    if (limits := catalogue.thresholds) is None:
        return
    if catalogue.positive is None:
        raise ValueError("thresholds are probabilities of 'positive', so name that diagnosis")
    # Until training completes the catalogue, one diagnosis may be spelt in several ways.
    positive = match_key(catalogue.positive)
    costs = {
        (match_key(true), match_key(said)): cost
        for true, row in catalogue.error_costs.items()
        for said, cost in row.items()
    }
    named = {*map(match_key, catalogue.labels), *(key for pair in costs for key in pair)}
    for other in sorted(named - {positive}) or ["another diagnosis"]:
        miss = costs.get((positive, other), 1.0) - costs.get((positive, positive), 0.0)
        alarm = costs.get((other, positive), 1.0) - costs.get((other, other), 0.0)
        tie = alarm / (miss + alarm) if min(miss, alarm) > 0 else float(miss <= 0)
        if not limits.rule_out < tie < limits.rule_in:
            raise ValueError(
                f"thresholds contradict error_costs. Mistaking '{catalogue.positive}' for "
                f"'{other}' costs {miss:g} and the reverse {alarm:g}, so the two answers cost the "
                f"same at a probability of {tie:.3g}. rule_out ({limits.rule_out:g}) must be "
                f"below that, and rule_in ({limits.rule_in:g}) above it"
            )


def _check_reference_test(catalogue: Catalogue) -> None:
    if (name := catalogue.refer_to) is None:
        return
    require_known("refer_to", name, catalogue.test_index)
    reference = catalogue.tests[catalogue.test_index[name]]
    others = [test for test in catalogue.tests if test is not reference]
    criteria = (
        *catalogue.eligibility,
        *(each for rule in catalogue.must_order for each in rule.when),
        *(each for flag in catalogue.red_flags for each in flag.when),
    )
    needed = {
        *(test for criterion in criteria for test in catalogue.tests_read(criterion)),
        *(test for other in others for test in catalogue.prerequisites(other)),
        *(rule.test for rule in catalogue.must_order),
        *(test for diagnosis in catalogue.diagnoses.values() for test in diagnosis.requires),
        *(catalogue.test_of[c].name for each in catalogue.derived for c in catalogue.inputs(each)),
    }
    if catalogue.positive is None:
        problem = "name the diagnosis that the test looks for, as 'positive'"
    elif catalogue.referral_cost is not None:
        problem = f"a referral costs the price and burden of '{name}', so leave out referral_cost"
    elif not reference.cost + reference.burden:
        problem = f"'{name}' has no cost or burden, so everyone would be referred for it"
    elif not others:
        problem = f"list the tests that come before '{name}' too"
    elif name in needed:
        problem = (
            f"the work-up ends with a referral for '{name}', so no rule, formula or other test "
            "can need it or read its findings"
        )
    elif reference.needs or reference.contraindicated_if:
        problem = (
            f"whoever receives the referral orders '{name}', so its 'requires', 'repeats' and "
            "'contraindicated_if' would not be checked. Leave them out"
        )
    else:
        return
    raise EntryError(("refer_to",), problem)


_UNDESCRIBED = Finding()
