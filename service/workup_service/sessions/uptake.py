"""Whether the clinician followed the advice that was showing before a step."""

from workup.catalogue import Catalogue
from workup_service.sessions.session import Session, unobtained


def followed_advice(before: Session, after: Session, catalogue: Catalogue) -> bool | None:
    """Whether a step followed the advice. None if no test was ordered, done or declined."""
    if before.logged_answer.status == "ineligible":
        return None
    earlier = {charge.test for charge in before.charges}.union(before.pending)
    taken = {charge.test for charge in after.charges}.union(after.pending) - earlier
    advised = before.logged_answer.next.test if before.logged_answer.next else None
    # Where a model orders rounds, `together` is advice too. Otherwise it is only a hint.
    together = (
        before.logged_answer.next.together
        if before.logged_answer.next and catalogue.has_rounds
        else ()
    )
    if taken.intersection((advised, *together)):
        return True
    if taken.difference(charge.test for charge in after.charges if charge.prior):
        return False
    if advised is None or advised in earlier:
        return None
    test = catalogue.tests[catalogue.test_index[advised]]
    return False if advised in after.unavailable or unobtained(after.results, test) else None


def followed_orders(
    before: Session, after: Session, *, took_advice: bool
) -> tuple[tuple[tuple[str, ...], ...], int]:
    """The advised orders that are still awaited, and how many just ended with no result.

    An order that ends with no result counts as a departure from the advice.
    """
    done, steps = {charge.test for charge in after.charges}, list(before.followed_orders)
    if took_advice and (advice := before.logged_answer.next):
        advised = {advice.test, *advice.together}.difference(before.pending)
        ordered = tuple(test for test in after.pending if test in advised)
        if ordered and advised.isdisjoint(done.difference(each.test for each in before.charges)):
            steps.append(ordered)
    left = [
        tuple(test for test in step if test in after.pending)
        for step in steps
        if done.isdisjoint(step)
    ]
    return tuple(filter(None, left)), left.count(())
