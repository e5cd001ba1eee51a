"""What training learns: classifiers, which give probabilities, and policies, which pick tests.

The constants in this folder are part of every stored model, whose weights were fitted with them.
Unless a comment says otherwise, they were tuned by hand on the tidy sets of docs/benchmarks.md.
"""

from workup.catalogue import Referral
from workup.predictors.counts import Answers, CountedInformation, Counts, Logistic
from workup.predictors.encoder import Blanks, Curve, Encoder, curve_views
from workup.predictors.ensemble import Ensemble
from workup.predictors.interfaces import Classifier, Graph, Policy
from workup.predictors.members import (
    Discriminant,
    Member,
    Mixture,
    NetworkAverage,
    Scores,
)
from workup.predictors.navigator import (
    AnyInformation,
    InformationModel,
    Navigator,
    alone_terms,
    information_inputs,
    onward_terms,
    rank_tests,
    referral_terms,
)
from workup.predictors.network import Network
from workup.predictors.options import Options, RemainingBudget
from workup.predictors.pathway import Pathway, general_terms
from workup.predictors.plan import Outlook, Plan, Stop
from workup.predictors.prerequisites import PrerequisiteChains, prerequisite_chains
from workup.predictors.protocol_policy import ProtocolPolicy
from workup.predictors.recalibrated import Recalibrated, log_probabilities
from workup.predictors.round_costs import RoundPrices, round_prices
from workup.predictors.scoring_policy import Choice, ScoringPolicy, Unexplained
from workup.predictors.signs import Signs
from workup.predictors.trees import MOST_LEAVES, Trees
from workup.predictors.uncertainty import doubt, doubt_terms, impurity
