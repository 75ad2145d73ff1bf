"""LGCIF-GNN: imaging and clinical fusion over graphs of ROIs and of patients."""

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from boldcast.models.cohort import Cohort
from boldcast.models.columns import owners_of
from boldcast.models.epochs import Epochs
from boldcast.models.lgcif.inputs import Inputs, fit_inputs, inputs_of, reads_scans
from boldcast.models.lgcif.network import Lgcif
from boldcast.models.lgcif.population import Fusion
from boldcast.models.logistic import log_loss
from boldcast.models.neural import as_arrays, load_weights
from boldcast.models.protocol import Attribution, Fitted, Recipe, Training, named

_HALVING_EPOCHS = 100
_ATTRIBUTED_AT_ONCE = 64


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    """One step for each epoch. Keeps the epoch with the lowest loss on the validation part."""
    settings, fitted = recipe.settings, fit_inputs(recipe, train)
    inputs, held_out = (inputs_of(recipe, fitted, part) for part in (train, validation))
    labels = torch.tensor(train.labels, dtype=torch.float32, device=recipe.device)
    torch.manual_seed(recipe.seed)
    network = _build(recipe, fitted, train)
    rate, decay = settings["learning_rate"], settings["weight_decay"]
    optimiser = torch.optim.Adam(network.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, _HALVING_EPOCHS, gamma=0.5)
    epochs = Epochs(recipe, network)
    for _ in epochs:
        optimiser.zero_grad()
        embedded = network.train().embed(inputs)
        loss = network.loss(embedded, inputs.clinical, labels)
        # Before the step, so that this epoch's embeddings can stand for the training graph.
        with torch.no_grad():
            scores = Attached(network, embedded, inputs.clinical).fuse(held_out).scores
        epochs.judge(loss.item(), log_loss(scores, validation.labels))
        network.train()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        graph = {"embedded": network.eval().embed(inputs), "clinical": inputs.clinical}
        scores = Attached(network, **graph, joint=settings["transductive"]).fuse(held_out).scores
    arrays = named("graph", {name: values.cpu().numpy() for name, values in graph.items()})
    return Training(fitted | Fitted(as_arrays(network) | arrays), expit(scores), epochs.history)


@torch.no_grad()
def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return expit(restore(recipe, fitted, cohort).fuse(inputs_of(recipe, fitted, cohort)).scores)


def attribute(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> Attribution:
    """The logit's slope times each input, all of which are centred on the training mean."""
    model, rois, columns = restore(recipe, fitted, cohort), [], []
    model.network.requires_grad_(False)
    owners = owners_of(fitted.facts["encoding"], recipe.columns)
    for some in cohort.batches(_ATTRIBUTED_AT_ONCE):
        inputs = inputs_of(recipe, fitted, some)
        given = [inputs.clinical, *(chunk.profiles for chunk in inputs.chunks)]
        for tensor in given:
            tensor.requires_grad_()
        slopes = torch.autograd.grad(model.fuse(inputs).logits.sum(), given, materialize_grads=True)
        clinical, *cells = ((a * b).numpy(force=True) for a, b in zip(slopes, given, strict=True))
        columns.append(clinical @ owners[: clinical.shape[1]])
        rois += [(own.sum(axis=1) + own.sum(axis=2)) / 2 for own in cells]
    return Attribution(np.concatenate(rois), np.concatenate(columns))


class Attached:
    """A network with its frozen graph of training patients, to which others are attached."""

    def __init__(
        self, network: Lgcif, embedded: Tensor, clinical: Tensor, joint: bool = False
    ) -> None:
        """With `joint`, those who are scored together also join the graph together."""
        self.network, self._training, self._joint = network.eval(), (embedded, clinical), joint

    def fuse(self, inputs: Inputs, embedded: Tensor | None = None) -> Fusion:
        """Only the logits and the attention, and only the attached patients'."""
        own = self.network.embed(inputs) if embedded is None else embedded, inputs.clinical
        embedded, clinical = (torch.cat(pair) for pair in zip(self._training, own, strict=True))
        first = len(self._training[0])
        fusion = self.network.fuse(embedded, clinical, len(clinical) if self._joint else first)
        return Fusion(fusion.logits[first:], fusion.attention[first:], [], [])


def restore(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> Attached:
    network, graph = _build(recipe, fitted, cohort), fitted.part("graph")
    load_weights(network, fitted)
    embedded, clinical = (
        torch.tensor(graph[n], device=recipe.device) for n in ("embedded", "clinical")
    )
    return Attached(network, embedded, clinical, recipe.settings["transductive"])


def _build(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> Lgcif:
    rois = len(cohort.rois) if reads_scans(recipe) else 0
    return Lgcif(rois, len(fitted.facts["encoding"])).to(recipe.device)
