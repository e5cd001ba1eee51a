"""The partial variational autoencoder of EDDI (Ma et al. 2019), with a categorical diagnosis.

Each known input is embedded by itself and the embeddings are summed, so the encoder reads any
subset. The diagnosis is one more variable of the decoder, which the encoder never sees.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from workup.arrays import Bools, Floats, Ints, softmax
from workup.predictors import Network
from workup_training.fitting import Learner, cooling_rate

LATENT = 8
_EMBEDDING, _HIDDEN = 32, 64
_STEPS, _BATCH, _RATE, _DECAY = 1500, 64, 0.004, 0.05
# The weight of the diagnosis in the loss, per input. Unweighted, it would be lost among the inputs.
_DIAGNOSIS_SHARE = 0.3
# The fixed variance of each input about its decoded mean. If it were learnt, the model would treat
# most inputs as noise.
VARIANCE = 0.15


@dataclass(frozen=True)
class PartialVae:
    slopes: Floats  # (D, embedding)
    offsets: Floats
    encoder: Network  # to the code's mean and log variance
    decoder: Network  # to the inputs' means, then the diagnosis's logits

    def decode_draws(self, inputs: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """(n, draws, ·): the inputs' means and the diagnoses' probabilities, at each drawn code.

        An input that is NaN is left out.
        """
        embedding = np.fmax(inputs[:, :, None] * self.slopes + self.offsets, 0).sum(axis=1)
        mean, log_variance = _mean_and_log_variance(self.encoder.forward(embedding))
        decoded = self.decoder.forward(mean[:, None] + np.exp(log_variance / 2)[:, None] * noise)
        return decoded[..., : len(self.slopes)], softmax(decoded[..., len(self.slopes) :])


def _mean_and_log_variance(encoded: Floats) -> tuple[Floats, Floats]:
    return encoded[..., :LATENT], 8 * np.tanh(encoded[..., LATENT:] / 8)


class VaeLearner:
    def __init__(
        self, inputs: int, diagnoses: int, rng: np.random.Generator, dtype: DTypeLike = np.float32
    ) -> None:
        # This layer's single matrix stacks the slopes and the offsets.
        self._table = Learner([2 * inputs, _EMBEDDING], rng, dtype)
        self._encoder = Learner([_EMBEDDING, _HIDDEN, 2 * LATENT], rng, dtype)
        self._decoder = Learner([LATENT, _HIDDEN, inputs + diagnoses], rng, dtype)
        self.learners = self._table, self._encoder, self._decoder
        self._embeddings = np.split(self._table.weights[0], 2)

    def loss(self, inputs: Floats, shown: Bools, diagnosis: Floats, noise: Floats) -> float:
        """The negative evidence bound of what is shown. Fills every gradient.

        `diagnosis` is one-hot, or all zero where it is not to be reconstructed.
        """
        slopes, offsets = self._embeddings
        count, width = inputs.shape
        each = inputs[:, :, None] * slopes + offsets
        lit = (each > 0) & shown[:, :, None]
        encoded = self._encoder.forward((each * lit).sum(axis=1))
        mean, log_variance = _mean_and_log_variance(encoded)
        spread = np.exp(log_variance / 2)
        decoded = self._decoder.forward(mean + spread * noise)
        residual, guess = (decoded[:, :width] - inputs) * shown, softmax(decoded[:, width:])
        truth = max(1.0, _DIAGNOSIS_SHARE * width) * diagnosis
        loss = (residual**2 / VARIANCE).sum() / 2 - (truth * np.log(guess + 1e-30)).sum()
        loss += (mean**2 + spread**2 - log_variance - 1).sum() / 2

        at_logits = guess * truth.sum(axis=1, keepdims=True) - truth
        at_code = self._decoder.backward_to_inputs(np.hstack([residual / VARIANCE, at_logits]))
        at_log_variance = (at_code * noise * spread + spread**2 - 1) / 2
        at_encoded = np.hstack([at_code + mean, at_log_variance * (1 - (log_variance / 8) ** 2)])
        at_sum = self._encoder.backward_to_inputs(at_encoded)
        at_each = lit * at_sum[:, None]
        at_slopes = np.einsum("nd,ndh->dh", inputs, at_each)
        table = np.vstack([at_slopes, at_each.sum(axis=0)])
        self._table.gradient[: table.size] = table.ravel()
        for learner in self.learners:
            learner.gradient /= count
        return float(loss / count)

    def step(self, rate: float) -> None:
        for learner in self.learners:
            learner.step(rate, _DECAY)

    def model(self) -> PartialVae:
        slopes, offsets = self._embeddings
        networks = self._encoder.network(), self._decoder.network()
        return PartialVae(slopes, offsets, *networks)


def fit_vae(inputs: Floats, owner: Ints, diagnosis: Floats, rng: np.random.Generator) -> PartialVae:
    """`inputs` is NaN where empty, and `owner` gives each one's test. Tests are hidden whole."""
    learner = VaeLearner(inputs.shape[1], diagnosis.shape[1], rng)
    present, filled = ~np.isnan(inputs), np.nan_to_num(inputs).astype(np.float32)
    diagnosis = diagnosis.astype(np.float32)
    for step in range(_STEPS):
        rows = rng.integers(len(inputs), size=_BATCH)
        # Small subsets are favoured, since decisions are made there.
        kept = rng.random((_BATCH, owner[-1] + 1)) < rng.random((_BATCH, 1)) ** 2
        # The diagnosis is decoded only for unmasked patients. Otherwise the decoder would learn the
        # uncertainty of missing inputs, and averaging over codes would count it a second time.
        whole = rng.random((_BATCH, 1)) < 0.4
        kept, told = kept | whole, diagnosis[rows] * whole
        noise = rng.standard_normal((_BATCH, LATENT), np.float32)
        learner.loss(filled[rows], present[rows] & kept[:, owner], told, noise)
        learner.step(cooling_rate(_RATE, step, _STEPS))
    return learner.model()
