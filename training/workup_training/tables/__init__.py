"""Reads tables of patients as people save them."""

from workup_training.tables.categories import category_keys, in_order, misspellings, usual_spellings
from workup_training.tables.cohort import (
    Patients,
    cohort_from,
    patients_from,
    read_cohort,
    read_patients,
)
from workup_training.tables.column_checks import is_bookkeeping, refuse_long_format
from workup_training.tables.completion import diagnoses_in
from workup_training.tables.files import FilePath, read_table, typed_table
from workup_training.tables.headers import Header, table_under
from workup_training.tables.limits import MAX_CATEGORIES
from workup_training.tables.measurements import DATE
from workup_training.tables.numerals import NumberReader, Numerals
from workup_training.tables.study_warnings import (
    cautions,
    gives_away_label,
    is_identifier,
    named_like_identifier,
)
from workup_training.tables.table import Column, Table, Warn, clean_name, name_key
from workup_training.tables.vocabulary import NUMBER_GAPS, TRUTH
