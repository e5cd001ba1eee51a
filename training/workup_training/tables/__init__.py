"""Reads tables of patients from spreadsheets and exports, without prior cleaning."""

from workup_training.tables.blanks import worded_gaps
from workup_training.tables.categories import category_keys, in_order, usual_spellings
from workup_training.tables.category_warnings import doubtful_categories, no_result_warnings
from workup_training.tables.cohort import (
    Patients,
    cohort_from,
    finding_columns,
    patients_from,
    read_cohort,
    read_patients,
)
from workup_training.tables.column_checks import (
    is_bookkeeping,
    refuse_long_format,
    refuse_repeating_rows,
    units_beside,
)
from workup_training.tables.completion import diagnoses_in, diagnoses_of
from workup_training.tables.files import FilePath, read_table, typed_table
from workup_training.tables.headers import Header, table_under
from workup_training.tables.ids import identifiers, without_decimals
from workup_training.tables.limits import MAX_CATEGORIES
from workup_training.tables.measurements import is_measurement, read_amounts, words_among
from workup_training.tables.numerals import NumberReader, Numerals
from workup_training.tables.provenance import MINUTES_COLUMN, TAKE_COLUMN
from workup_training.tables.stream import TableStream, first_bytes, open_unpacked
from workup_training.tables.study_warnings import (
    cautions,
    gives_away_label,
    is_identifier,
    named_like_identifier,
)
from workup_training.tables.suffixes import is_unit, sort_suffixes
from workup_training.tables.table import Column, Table, Warn, as_text, clean_name, listed, name_key
from workup_training.tables.vocabulary import (
    DATE,
    MISSING_CODE,
    TRUTH,
    diagnosis_key,
    means_blank,
    means_no_result,
)
