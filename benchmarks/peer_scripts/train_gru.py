"""A PyTorch GRU, trained by Adam with a one-cycle rate on random windows of the whole record.

It is shown the outputs of a window's first samples, as it is on a test record, and then runs free.
"""

from copy import deepcopy
from functools import partial

import torch
from job import Job, Scale, milestones

UNITS, BATCH, FREE_SAMPLES, STEPS, TOP_RATE = 32, 32, 100, 1600, 1e-2


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = torch.nn.GRU(3, UNITS)
        self.head = torch.nn.Linear(UNITS + 1, 1)

    def forward(self, u, y_start):
        """Both are (time, windows, 1). The GRU reads u, y and a flag that says if y is known."""
        known = torch.cat([y_start, torch.ones_like(y_start)], dim=-1)
        unknown = torch.zeros(len(u) - len(known), *known.shape[1:])
        states = self.gru(torch.cat([u, torch.cat([known, unknown])], dim=-1))[0]
        return self.head(torch.cat([states, u], dim=-1))


def main():
    torch.manual_seed(0)
    network = Network()
    adam = torch.optim.Adam(network.parameters())  # imports much, so before the clock starts
    job = Job()
    scale_u, scale_y = Scale(job.u), Scale(job.y)
    tensor = partial(torch.tensor, dtype=torch.float32)

    @torch.no_grad()
    def simulate(network, u, y_start):
        return scale_y.undo(
            network(tensor(scale_u(u))[:, None], tensor(scale_y(y_start))[:, None])[:, 0].numpy()
        )

    u, y = tensor(scale_u(job.u)), tensor(scale_y(job.y))
    steps, warmup = job.steps(STEPS), len(job.tests[0][1])
    window = torch.arange(warmup + FREE_SAMPLES)[:, None]
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, TOP_RATE, steps, pct_start=0.15)
    for step in range(1, steps + 1):
        rows = window + torch.randint(len(u) - len(window), (BATCH,))
        error = network(u[rows], y[rows[:warmup]])[warmup:] - y[rows[warmup:]]
        adam.zero_grad()
        error.square().mean().sqrt().backward()  # the root keeps the gradient's size as it falls
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        adam.step()
        schedule.step()
        if step == steps or step in milestones(steps):
            job.keep(partial(simulate, deepcopy(network)))
    job.finish()


if __name__ == "__main__":
    main()
