"""topsearch on 13 Lennard-Jones atoms, reported at the given numbers of gradient calls.

Basin hopping takes turns with its search for transition states between neighbouring minima.
"""

import random
import sys
import time

import numpy as np
from scipy.spatial.distance import pdist
from topsearch.data.coordinates import AtomicCoordinates
from topsearch.data.kinetic_transition_network import KineticTransitionNetwork
from topsearch.global_optimisation.basin_hopping import BasinHopping
from topsearch.global_optimisation.perturbations import AtomicPerturbation
from topsearch.potentials.atomic import LennardJones
from topsearch.sampling.exploration import NetworkSampling
from topsearch.similarity.molecular_similarity import MolecularSimilarity
from topsearch.transition_states.hybrid_eigenvector_following import HybridEigenvectorFollowing
from topsearch.transition_states.nudged_elastic_band import NudgedElasticBand

marks, network = list(map(int, sys.argv[1:])), KineticTransitionNetwork()


class Counted(LennardJones):
    """Its potential, vectorised as ours is."""

    calls = 0

    def function(self, position):
        attraction = pdist(position.reshape(-1, 3), "sqeuclidean") ** -3
        return 4 * (attraction @ attraction - attraction.sum())

    def gradient(self, position):
        self.calls += 1
        if self.calls == marks[0]:
            lowest = min(map(network.get_minimum_energy, range(network.n_minima)))
            finds = network.n_minima, network.n_ts, f"{lowest:.6f}"
            seconds = f"{time.process_time():.0f} |"
            print("| topsearch", marks.pop(0), *finds, seconds, sep=" | ", flush=True)
            if not marks:
                sys.exit()
        offsets = position.reshape(-1, 1, 3) - position.reshape(-1, 3)
        squares = (offsets**2).sum(axis=2) + np.diag(np.full(13, np.inf))
        return np.einsum("ij,ijk->ik", 24 * squares**-4 - 48 * squares**-7, offsets).ravel()

    def function_gradient(self, position):
        return self.function(position), self.gradient(position)


random.seed(0)
np.random.seed(0)  # noqa: NPY002  (it draws from the global generator)
atoms = AtomicCoordinates(["C"] * 13, np.random.default_rng(0).uniform(-1, 1, 39))
atoms.bounds = [(-np.inf, np.inf)] * 39  # In a box, the first step of L-BFGS-B scatters them.
potential, same = Counted(), MolecularSimilarity(0.05, 1e-3, allow_inversion=True)
sampling = NetworkSampling(
    network,
    atoms,
    BasinHopping(network, potential, same, AtomicPerturbation(2.0, 3)),
    HybridEigenvectorFollowing(potential, 1e-4, 100, pushoff=0.1, max_uphill_step_size=0.3),
    NudgedElasticBand(potential, 50.0, 10.0, 20, 1e-2),
    same,
)
while True:
    sampling.get_minima(atoms, 100, 1e-4, temperature=1.0, test_valid=False)
    sampling.get_transition_states("ClosestEnumeration", 2)
