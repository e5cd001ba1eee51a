"""What routes and commands both do: deploy models, issue keys, export, purge and verify."""

from workup_service.operations.delivery import (
    CONFLICT,
    Delivery,
    amend_closed_sessions,
    deliver,
    deliver_beside_trial,
    open_shadow_sessions,
    recipients,
)
from workup_service.operations.deployment import (
    VerifiedModel,
    activate,
    deploy,
    roll_back,
    withdraw,
)
from workup_service.operations.export import cohort_rows, only_model
from workup_service.operations.folders import model_folders, serve_folders
from workup_service.operations.keys import adopt_key, create_key, digest, revoke_key
from workup_service.operations.mapping_check import check_mapping
from workup_service.operations.merging import merge_records
from workup_service.operations.outcomes import OutcomeRow, load_outcomes
from workup_service.operations.retention import preview, purge
from workup_service.operations.verification import Tally, verify
