"""What training learns: classifiers, which give probabilities, and policies, which pick tests."""

from workup.predictors.encoder import Curve, Encoder, curve_views
from workup.predictors.interfaces import (
    Choice,
    Classifier,
    Graph,
    Outlook,
    Policy,
    RemainingBudget,
    View,
)
from workup.predictors.members import Blend, Discriminant, Mixture
from workup.predictors.navigator import (
    InformationModel,
    Navigator,
    alone_terms,
    impurity,
    information_inputs,
    onward_terms,
    rank_tests,
)
from workup.predictors.network import Network
from workup.predictors.pathway import Pathway
from workup.predictors.prerequisites import PrerequisiteChains, prerequisite_chains
from workup.predictors.uncertainty import doubt, doubt_terms
