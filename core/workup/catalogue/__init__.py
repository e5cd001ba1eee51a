"""The catalogue: tests, prices, findings, units and clinical rules, and reading it from a file."""

from workup.catalogue.answer_checks import FinalChecks, final_checks, judge_red_flags
from workup.catalogue.checks import Check, Comparison, all_of, any_of, compare
from workup.catalogue.codebook import Codebook, Measured
from workup.catalogue.coded_values import (
    FHIR_STATUSES,
    HL7_STATUSES,
    LOINC,
    SNOMED,
    Absent,
    CodedValue,
    Coding,
    Quantity,
    ResultStatus,
    SentValue,
    Term,
    Unusable,
)
from workup.catalogue.conditions import (
    AnyOf,
    Condition,
    Conditions,
    Criterion,
    Operator,
    check_condition,
    says_any,
)
from workup.catalogue.derived_ranges import Range, derived_range, derived_readings
from workup.catalogue.documents import (
    StrictLoader,
    field_problem,
    line_of,
    read_text,
    syntax_problem,
)
from workup.catalogue.fields import (
    NUMBER,
    CatalogueEntry,
    Code,
    Number,
    Place,
    Text,
    Texts,
    as_list,
    match_key,
    spelling,
)
from workup.catalogue.files import catalogue_data, load_catalogue, parse_catalogue, with_every_test
from workup.catalogue.finding import Finding, Take
from workup.catalogue.formula import Program, with_derived
from workup.catalogue.ranges import Ranges
from workup.catalogue.readings import (
    BOUND_CODES,
    COMPARATORS,
    Comparator,
    Reading,
    as_number,
    possible_number,
    require_finding,
    tests_named,
)
from workup.catalogue.referral import Referral, finishing_cost, referral_for, worst_guess_cost
from workup.catalogue.repeats import Repeat
from workup.catalogue.rounding import rounded_results
from workup.catalogue.rules import Rules, compile_check, compile_comparison, loss_matrix
from workup.catalogue.schema import Catalogue
from workup.catalogue.tests import Test
from workup.catalogue.training_checks import refuse_shared_codes, refuse_unreachable_repeats
from workup.catalogue.unit_names import unit_key
from workup.catalogue.units import read_quantity, too_old
