"""What training learns: classifiers, which give probabilities, and policies, which pick tests."""

from workup.predictors.classifier import Blend, Discriminant, Mixture
from workup.predictors.encoder import Curve, Encoder, curve_views
from workup.predictors.interfaces import Choice, Classifier, Graph, Outlook, Policy, Purse, View
from workup.predictors.navigator import (
    Navigator,
    Scout,
    alone_terms,
    impurity,
    onward_terms,
    rank_tests,
    scout_inputs,
)
from workup.predictors.network import Network
from workup.predictors.pathway import Pathway
from workup.predictors.prerequisites import Approaches, approaches
from workup.predictors.uncertainty import doubt, doubt_terms
