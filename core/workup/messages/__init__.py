"""Hospital messages in one format-neutral form, and their mapping to a catalogue's findings.

The readers are in `fhir` and `hl7`. Sessions and bulk exports both use them. A "group" here is an
order, report, panel or procedure that results belong to.
"""

from workup.messages.claims import (
    BIRTH_SEX_KEY,
    DETAILS_KEYS,
    PATIENT_KEY,
    Claim,
    claims_of,
    claims_of_person,
)
from workup.messages.dates import (
    compare,
    completed_age,
    iso_date,
    read_birth_date,
)
from workup.messages.group_index import MEMBERS_KEPT, GroupIndex, groups_among, results_in
from workup.messages.groups import GroupStatus, Locator, OrderNumber, ResultGroup, overlap
from workup.messages.merges import RecordMerge, current_record, whole_record
from workup.messages.message import (
    AWAITED,
    Demographics,
    Item,
    Merge,
    Message,
    MessageError,
    ReportedGroup,
    ReportedResult,
    Skipped,
    code_name,
    off_scale,
    read_gender,
)
from workup.messages.patients import Identifier, Patient, any_of, identifier_type, ref_key
from workup.messages.specimens import (
    is_unexpected_specimen,
    names_blood,
    names_other_specimen,
    names_specimen,
    specimen_named,
)
