"""Says why results were left out, and why a cohort came out empty."""

from duckdb import DuckDBPyConnection

from workup.errors import CohortError
from workup_training.extracts.account import Account
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import status_problem
from workup_training.extracts.versions import REPLACED
from workup_training.tables import Warn, listed


def warn_of_losses(
    database: DuckDBPyConnection, account: Account, options: ExtractOptions, id: str, warn: Warn
) -> None:
    """Warn of results that were left out. `id` is the results' id column."""
    [(unmatched,)] = database.execute(
        f"SELECT count(*) FROM visits v ANTI JOIN results r ON {id} = v.id"
    ).fetchall()
    [(unnamed, undated, days)] = database.execute(
        f"""SELECT count_if({id} = ''), count_if(seconds IS NULL AND id IS NOT NULL),
        count_if(whole_day) FROM results r WHERE finding IS NOT NULL"""
    ).fetchall()
    [(late,)] = database.execute(
        """SELECT count(DISTINCT "row") FROM taken JOIN results r ON result = r.rowid
        WHERE issued_late AND finding IS NOT NULL AND problem IS NULL"""
    ).fetchall()
    if unmatched and account.rows["unknown visit"]:
        warn(
            f"{unmatched} visits have no result at all, and {account.rows['unknown visit']} "
            "results have no visit. Check that both files spell the ids alike."
        )
    if unnamed:
        warn(
            f"{unnamed} results have an empty '{options.result_id or options.id}', as those from "
            "before admission often do, and were left out. To keep them, give the patient's id as "
            "--id: the window then finds the visit."
        )
    if undated and (options.time or options.has_window):
        warn(f"{undated} results have no time that can be read, and are unusable.")
    if days and options.has_window:
        warn(
            f"{days} results have a date and no time, or midnight in place of one. Each counts "
            "only if the window outlasts that whole day."
        )
    if late:
        warn(
            f"{late} results were taken in a visit's window and issued after it, so they were "
            "left out. If they were known in time, lengthen the window."
        )


def refuse_empty(
    database: DuckDBPyConnection,
    account: Account,
    options: ExtractOptions,
    id: str,
    *,
    drafting: bool,
) -> None:
    """Names the first step at which every result was lost: ids, codes, times or values."""
    wanted = "true" if drafting else "finding IS NOT NULL"
    [(used, in_window, withdrawn)] = database.execute(
        f"""SELECT (SELECT count(*) FROM chosen), count(*), count_if(problem IN (?, ?))
        FROM results WHERE {wanted} AND rowid IN (SELECT result FROM matches)""",
        [REPLACED, status_problem("retracted")],
    ).fetchall()
    # An empty cohort is no error if its results were withdrawn.
    if used or withdrawn or (drafting and in_window):
        return
    rows = account.rows
    [(coded,)] = database.execute(
        f"SELECT count(*) FROM results r WHERE {wanted} AND {id} IN (SELECT id FROM visits)"
    ).fetchall()
    if rows["unknown visit"] + rows["not a result"] == sum(rows.values()):
        cause = (
            f"No result has the '{options.id}' of any visit. Check that both files spell it alike, "
            "leading zeros included, or give --result-id."
        )
    elif in_window or (account.problems and not coded):
        commonest = account.problems[0]
        about = f", for '{commonest.finding}'," if commonest.finding else ""
        cause = (
            f"No result in a window is usable. The commonest reason{about} is: {commonest.reason}"
        )
    elif not coded:
        codes = listed([each.code for each in account.unmapped]) or "none in a window"
        cause = (
            f"No result has a code that is among a finding's 'codes'. The commonest are: {codes}."
        )
    else:
        cause = f"No result lies in its visit's window. {_why_outside(database, id, wanted)}"
    raise CohortError(f"The cohort would be empty. {cause}")


def _why_outside(database: DuckDBPyConnection, id: str, wanted: str) -> str:
    [(hours, days, late)] = database.execute(
        f"""SELECT approx_quantile((seconds - start) / 3600, 0.5), avg(whole_day::INT),
        (SELECT count_if(issued_late) FROM taken)
        FROM results r JOIN visits v ON {id} = v.id WHERE {wanted}"""
    ).fetchall()
    if hours is None:
        return "The results or the visits have no times. Check --time and --start."
    if days > 0.5 and abs(hours) < 48:
        return (
            "They have a date and no time, or midnight in place of an unknown time, and count only "
            "if the window outlasts that whole day. Lengthen it, or give --time as DATE+TIME."
        )
    if late:
        return "Those that were taken in it were issued after it. Lengthen the window."
    apart = f"{abs(hours):.1f} hours" if abs(hours) < 48 else f"{abs(hours) / 24:,.0f} days"
    return (
        f"A typical one is dated {apart} {'before' if hours < 0 else 'after'} its visit's start. "
        "Check the dates in --time and --start, and --timezone, --within-hours and --until."
    )
