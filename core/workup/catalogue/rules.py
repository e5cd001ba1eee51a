"""The catalogue's prices and clinical rules, applied to arrays of patients."""

from functools import cached_property

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue.checks import Check, Comparison, meets_all
from workup.catalogue.conditions import Condition, Criterion
from workup.catalogue.fields import match_key
from workup.catalogue.formula import Program, columns_read
from workup.catalogue.schema import Catalogue


class Rules:
    """A completed catalogue as arrays. T is the number of tests; square arrays are T × T."""

    def __init__(self, catalogue: Catalogue) -> None:
        tests, index = catalogue.tests, catalogue.test_index
        sizes = [len(test.columns) for test in tests]
        self.first_column: Ints = np.cumsum([0, *sizes[:-1]])
        self.test_of_column: Ints = np.repeat(np.arange(len(tests)), sizes)
        self.blank_is_result: Bools = np.array(
            [catalogue.finding(column).blank_is_result for column in catalogue.columns]
        )
        self.cost: Floats = np.array([test.cost for test in tests], float)
        self.discounted: Floats = np.array(
            [test.cost if test.discounted_cost is None else test.discounted_cost for test in tests],
            float,
        )
        self.burden: Floats = np.array([test.burden for test in tests], float)
        # [a, b] is true when b repeats a.
        self.repeats: Bools = np.array([[a.name == b.repeats for b in tests] for a in tests])
        # Free tests are asked of everyone. A repeat is never free, since the patient must wait.
        self.free: Bools = (self.cost == 0) & (self.burden == 0) & ~self.repeats.any(axis=0)
        self.window: Floats = np.array([test.after or (0, np.inf) for test in tests], float)
        self.own_turnaround: Floats = np.array([test.turnaround or 0 for test in tests], float)
        # A repeat's turnaround includes the wait for its window.
        self.turnaround: Floats = np.array([catalogue.minutes(test) for test in tests], float)
        # What it costs to wait for each test, in the currency.
        self._waiting_price = catalogue.waiting_price or 0
        self.waiting: Floats = self.turnaround * self._waiting_price / 60
        self.same_visit: Bools = np.array(
            [[a.visit is not None and a.visit == b.visit for b in tests] for a in tests]
        )
        self.same_group: Bools = np.array(
            [[a.group is not None and a.group == b.group for b in tests] for a in tests]
        )
        # [a, b] is true in `requires` when b requires a, in `screens` when a checks for a
        # contraindication to b, and in `precedes` when either holds.
        self.requires: Bools = np.array([[a.name in b.needs for b in tests] for a in tests])
        screens = [catalogue.screens(test) for test in tests]
        self.screens: Bools = np.array([[a.name in names for names in screens] for a in tests])
        self.precedes: Bools = self.requires | self.screens
        self.has_discounts = bool((self.discounted < self.cost).any())
        self.has_order = bool(self.precedes.any())
        self.has_repeats = bool(self.repeats.any())
        self.has_free = bool(self.free.any())
        self.eligibility = [compile_check(catalogue, rule) for rule in catalogue.eligibility]
        self.contraindications = [
            (index[test.name], compile_check(catalogue, rule))
            for test in tests
            for rule in test.contraindicated_if
        ]
        self.must_order = [
            (index[rule.test], [compile_check(catalogue, condition) for condition in rule.when])
            for rule in catalogue.must_order
        ]
        self.red_flags = [
            [compile_check(catalogue, condition) for condition in flag.when]
            for flag in catalogue.red_flags
        ]
        self.must_exclude: Bools = np.array([not f.if_known for f in catalogue.red_flags], bool)
        # (K, T): the tests without which each diagnosis is never concluded.
        self.diagnosis_requires: Bools = np.array(
            [[test.name in one.requires for test in tests] for one in catalogue.diagnoses.values()]
        )
        labels, positive = catalogue.labels, catalogue.positive
        self.positive = labels.index(positive) if positive in labels else -1
        self.has_final_checks = bool(self.red_flags or self.diagnosis_requires.any())
        self.has_waiting = bool(self.waiting.any())

    @cached_property
    def discounts(self) -> Floats:
        """[a, b] is the price of b once a is paid for."""
        return np.where(self.same_group, self.discounted, self.cost)

    @cached_property
    def earlier_in_group(self) -> Bools:
        """[a, b] is true when a is listed before b, in the same group."""
        return np.triu(self.same_group, 1)

    @cached_property
    def apart(self) -> Bools:
        """[a, b] is true when b waits for the result of a, and so cannot share its round.

        That is so if a checks for a contraindication to b, if b repeats a, or if b requires a and
        they do not share a sample.
        """
        return self.screens | self.repeats | self.requires & ~self.same_group

    @cached_property
    def leads(self) -> Bools:
        """[a, b] is true when test a is a direct or indirect prerequisite of test b."""
        itself = np.eye(len(self.cost), dtype=bool)
        return (self.with_prerequisites(itself, np.zeros_like(itself)) & ~itself).T

    @cached_property
    def in_working_order(self) -> Ints:
        """Every test, sorted so that prerequisites come first."""
        return np.argsort(self.leads.sum(axis=0), kind="stable")

    @cached_property
    def steps_to(self) -> dict[int, Ints]:
        """For each test with prerequisites: those prerequisites in a valid order, then the test."""
        order = self.in_working_order
        return {
            int(test): np.append(order[self.leads[order, test]], test)
            for test in np.flatnonzero(self.leads.any(axis=0))
        }

    def tests_with(self, findings: Bools) -> Bools:
        """(n, T): the tests with at least one of the marked findings."""
        if findings.shape[1] == len(self.cost):
            return findings
        return np.logical_or.reduceat(findings, self.first_column, axis=1)

    def tests_behind(self, programs: tuple[Program, ...]) -> Bools:
        """(F + programs, T): the tests needed for each measured finding, then each derived one."""
        own = self.test_of_column[:, None] == np.arange(len(self.cost))
        return np.vstack([own, *(own[columns_read(each)].any(axis=0) for each in programs)])

    def blanks(self, values: Floats) -> Bools:
        """(n, F): the blanks that are results. A test that is blank throughout was not done."""
        known = ~np.isnan(values)
        return ~known & self.tests_with(known)[:, self.test_of_column] & self.blank_is_result

    def prices(self, paid: Bools) -> Floats:
        """(n, T): what each test costs after the `paid` ones."""
        if not self.has_discounts:
            return np.where(paid, 0.0, self.cost)
        return np.where(paid, 0.0, np.where(paid @ self.same_group, self.discounted, self.cost))

    def round_bill(self, prices: Floats, ordered: Bools) -> Floats:
        """(n,): the bill for tests ordered together, given each test's (n, T) price on its own."""
        shares_sample = ordered @ self.earlier_in_group
        bills = np.where(shares_sample, np.minimum(prices, self.discounted), prices)
        total: Floats = (bills * ordered).sum(axis=1)
        return total

    def minutes_for(self, ordered: Bools) -> Floats:
        """The wait for (T,) or (n, T) tests ordered at once. A repeat follows its earlier test."""
        done_at = ordered * self.turnaround
        for test in self.in_working_order if self.has_repeats else ():
            done_at[..., test] += ordered[..., test] * (done_at @ self.repeats[:, test])
        minutes: Floats = done_at.max(axis=-1)
        return minutes

    def waiting_for(self, ordered: Bools) -> Floats:
        """The price of waiting for these tests, in the currency."""
        return self.minutes_for(ordered) * self._waiting_price / 60

    def spend(self, sequence: Ints) -> Floats:
        """The bill for each row of test numbers, in order, padded with -1."""
        paid = np.zeros((len(sequence), len(self.cost)), bool)
        total = np.zeros(len(sequence))
        for tests in sequence.T:
            rows = np.flatnonzero(tests >= 0)
            total[rows] += self.prices(paid[rows])[np.arange(len(rows)), tests[rows]]
            paid[rows, tests[rows]] = True
        return total

    @property
    def full_cost(self) -> float:
        """The bill for ordering everything."""
        return float(self.spend(np.arange(len(self.cost))[None])[0])

    def eligible(self, values: Floats, bounds: Ints | None) -> Bools:
        return meets_all(self.eligibility, values, bounds)

    def price_of(self, check: Check) -> float:
        """The list price of the tests that a condition reads."""
        return float(self.cost[list(check.tests)].sum())

    def tests_wanted(self, check: Check, values: Floats, bounds: Ints | None) -> Bools:
        """(n, T): the tests with a missing finding that leaves the condition undecided."""
        return self.tests_with(check.unsettled(values, bounds) & np.isnan(values))

    def contraindicated(self, values: Floats, bounds: Ints | None) -> Bools:
        """(n, T): the contraindicated tests.

        A bound that leaves a contraindication undecided also bars the test, to be safe.
        """
        ruled_out = np.zeros((len(values), len(self.cost)), bool)
        for test, check in self.contraindications:
            ruled_out[:, test] |= check.suspected(values, bounds)
        return ruled_out

    def mandated(self, values: Floats, bounds: Ints | None) -> Bools:
        """(n, T): the tests that a `must_order` rule calls for."""
        called = np.zeros((len(values), len(self.cost)), bool)
        for test, checks in self.must_order:
            called[:, test] |= meets_all(checks, values, bounds) if checks else True
        return called

    def with_prerequisites(self, wanted: Bools, done: Bools) -> Bools:
        """(n, T): the wanted tests, and every test still to do that they wait for."""
        while self.has_order:
            wider = wanted | ((wanted @ self.precedes.T) & ~done)
            if (wider == wanted).all():
                break
            wanted = wider
        return wanted

    # The methods below say which tests may be ordered. The decision step and all training methods
    # rely on them alone. Each takes masks for one patient, (T,), or for many, (n, T).

    def barred(self, values: Floats, bounds: Ints | None, done: Bools, failed: Bools) -> Bools:
        """The tests that cannot be ordered at any price.

        These are the `failed` tests, the contraindicated ones, and any test that requires one of
        them.
        """
        return self.with_dependants(failed | self.contraindicated(values, bounds), done)

    def with_dependants(self, barred: Bools, done: Bools) -> Bools:
        """Extend `barred` to every test that requires a barred test which has not been done."""
        while self.has_order:
            wider = barred | ((barred & ~done) @ self.requires & ~done)
            if (wider == barred).all():
                break
            barred = wider
        return barred

    def ready(self, done: Bools, barred: Bools | None = None) -> Bools:
        """The tests that are not done and have no outstanding prerequisite.

        A required test must be done first. A test that only checks for a contraindication is
        skipped if it is `barred`.
        """
        if not self.has_order:
            return ~done
        waiting = ~done @ self.precedes
        if barred is not None:
            waiting = ~done @ self.requires | ~(done | barred) @ self.precedes
        ready: Bools = ~done & ~waiting
        return ready

    def may_join(self, test: int, done: Bools, ordered: Bools, barred: Bools) -> Bools:
        """(n,): whether the prerequisites of `test` let it join the round of `ordered` tests."""
        missing = (
            ~(done | ordered) @ self.requires[:, test] | ~(done | barred) @ self.apart[:, test]
        )
        return ~missing

    def room(self, counted: Bools, max_tests: int | None) -> Floats:
        """How many more priced tests `max_tests` allows after the `counted` ones."""
        limit = np.inf if max_tests is None else float(max_tests)
        room: Floats = limit - (counted & ~self.free).sum(axis=-1)
        return room

    def next_tests(self, done: Bools, max_tests: int | None) -> Bools:
        """The tests that are ready and within `max_tests`, assuming that none is barred."""
        return self.ready(done) & (self.free | (self.room(done, max_tests) > 0)[..., None])

    def steps_towards(self, wanted: Bools, passed: Bools, ready: Bools) -> Bools:
        """The `wanted` tests and their prerequisites that are `ready`, except the `passed`."""
        return self.with_prerequisites(wanted & ~passed, passed) & ready

    def with_free(self, done: Bools) -> Bools:
        """The tests done, plus the free tests that follow automatically."""
        while (unlocked := self.free & self.ready(done)).any():
            done = done | unlocked
        return done

    @cached_property
    def root(self) -> Bools:
        """(T,): the tests that everyone has first: eligibility, mandatory and free tests.

        A mandatory test is left out if its wait has a price, so that others can share its round.
        """
        wanted = np.zeros_like(self.free)
        wanted[[test for check in self.eligibility for test in check.tests]] = True
        for test, conditions in self.must_order:
            wanted[test] |= not conditions and not self.waiting[test]
        return self.with_free(self.with_prerequisites(wanted, np.zeros_like(wanted)))


def compile_check(catalogue: Catalogue, criterion: Criterion) -> Check:
    return Check(
        comparisons=tuple(compile_comparison(catalogue, each) for each in criterion.alternatives),
        tests=tuple(catalogue.test_index[name] for name in catalogue.tests_read(criterion)),
    )


def compile_comparison(catalogue: Catalogue, condition: Condition) -> Comparison:
    name, finding = condition.finding, catalogue.finding(condition.finding)
    return Comparison(
        finding=name,
        columns=tuple(catalogue.column_index[column] for column in catalogue.inputs(name)),
        formula=catalogue.formulas.get(name),
        op=condition.op,
        limits=tuple(
            float(finding.level_of[match_key(value)] if finding.choices else value)
            for value in condition.value
        ),
    )


def loss_matrix(catalogue: Catalogue) -> Floats:
    """[true, predicted]: the cost of each mistake, in error prices."""
    labels = catalogue.labels
    losses = 1 - np.eye(len(labels))
    for true, row in catalogue.error_costs.items():
        for predicted, cost in row.items():
            losses[labels.index(true), labels.index(predicted)] = cost
    return losses
