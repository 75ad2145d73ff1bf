"""The bidirectional GRU that turns each ROI's series into an embedding.

It has 8 hidden units and tens of thousands of sequences, so it keeps sequences on the last axis,
where every operation runs over long rows, and steps both directions together. S is sequences.
"""

import torch
from torch import Tensor, nn

WINDOW, HIDDEN, LAYERS, EMBEDDING = 8, 8, 4, 8
_SHUT = 1e4


class BiGruLayer(nn.Module):
    """r, z = sigmoid(W x + U h + b);  n = tanh(W x + b + r * (U h + c));  h <- (1 - z) n + z h"""

    def __init__(self, width: int) -> None:
        super().__init__()

        def uniform(columns: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(2, 3 * HIDDEN, columns) - 1) * HIDDEN**-0.5)

        self.input, self.hidden = uniform(width), uniform(HIDDEN)
        self.input_bias, self.hidden_bias = uniform(1), uniform(1)

    def forward(self, steps: list[Tensor], padding: Tensor | None) -> list[Tensor]:
        """From each step's (width, S) to its (2 HIDDEN, S). `padding` is (steps, S); it shuts the
        update gate, so that a short sequence's state passes through unchanged."""
        count, states = len(steps), []
        h = steps[0].new_zeros(2, HIDDEN, steps[0].shape[1])
        for step in range(count):
            both = [step, count - 1 - step]
            x = torch.baddbmm(self.input_bias, self.input, torch.stack([steps[at] for at in both]))
            x_r, x_z, x_n = x.split(HIDDEN, dim=1)
            h_r, h_z, h_n = torch.baddbmm(self.hidden_bias, self.hidden, h).split(HIDDEN, dim=1)
            update = x_z + h_z
            if padding is not None:
                update += _SHUT * torch.stack([padding[at] for at in both])[:, None]
            n = torch.addcmul(x_n, (x_r + h_r).sigmoid_(), h_n).tanh_()
            h = torch.lerp(n, h, update.sigmoid_())
            states.append(h.unbind())
        return [torch.cat([states[at][0], states[-1 - at][1]]) for at in range(count)]


class SeriesEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(BiGruLayer, [WINDOW, *[2 * HIDDEN] * (LAYERS - 1)]))
        self.project = nn.Sequential(
            nn.Dropout(0.5),
            nn.Linear(2 * HIDDEN, EMBEDDING),
            nn.LeakyReLU(0.2),
            nn.Linear(EMBEDDING, EMBEDDING),
        )

    def final_states(self, windows: Tensor, padding: Tensor | None) -> Tensor:
        """From (steps, WINDOW, S) to each direction's last state, (S, 2 HIDDEN)."""
        steps = list(windows.unbind())
        for layer in self.layers:
            steps = layer(steps, padding)
        return torch.cat([steps[-1][:HIDDEN], steps[0][HIDDEN:]]).T

    def forward(self, windows: Tensor, padding: Tensor | None) -> Tensor:
        return self.project(self.final_states(windows, padding))
