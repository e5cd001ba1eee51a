"""Fits a trained model to another hospital's patients and prices, and keeps its steps."""

from workup_training.adapting.adaptation import Adaptation, adapt_model, adapting_method
from workup_training.adapting.prices import changed_prices, with_local_catalogue
