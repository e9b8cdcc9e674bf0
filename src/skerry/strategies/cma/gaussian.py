"""The distribution of active CMA-ES. Equation numbers are those of Hansen's tutorial (2016).

The covariance is sampled through its Cholesky factor (Krause, Arbones and Igel, 2016), or is kept diagonal
(Ros and Hansen, 2008), which makes time and memory linear in the number of genes.
"""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Ints, Rng, Struct, copy_into, fill, kernel, short_loops
from skerry.compiled.algebra import add_scaled, cholesky, dot


class Gaussian(Struct):
    size: int  # of a generation
    mirrored: int  # its last trials, which lie opposite its first
    weights: Floats  # by rank; negative for the worse half
    mass: float  # mu_eff
    rank_one_rate: float
    rank_mu_rate: float

    age: int  # in generations
    staleness: float  # how much has been learnt since the covariance was factored
    sigma: float
    mean: Floats
    variances: Floats
    covariance: FloatRows  # its lower triangle; empty if it is diagonal
    factor: FloatRows
    stretch: Floats  # by gene, the length of a unit step: sigma, unless the gene's spread is at a limit
    sigma_path: Floats
    path: Floats

    normals: FloatRows  # a column for each trial, so that the inner loops run over trials
    steps: FloatRows
    lengths: Floats  # by trial, the squared length of its normal
    selected: Floats  # by trial, its weight in the mean
    learnt: Floats  # and in the covariance
    weighted: Floats

    def __init__(self, genes: int, capacity: int, diagonal: bool) -> None:
        side = 0 if diagonal else genes
        shapes = {
            genes: ("mean", "variances", "stretch", "sigma_path", "path"),
            (capacity,): ("weights", "lengths", "selected", "learnt", "weighted"),
        }
        super().__init__(
            covariance=np.zeros((side, side)),
            factor=np.zeros((side, side)),
            normals=np.zeros((genes, capacity)),
            steps=np.zeros((genes, capacity)),
            **{name: np.zeros(shape) for shape, names in shapes.items() for name in names},
        )

    @kernel
    def reset(self, sigma: float) -> None:
        """Begin again as a sphere round `mean`."""
        self.sigma, self.age, self.staleness = sigma, 0, 0.0
        for gene in range(len(self.mean)):
            self.variances[gene] = 1.0
            self.path[gene] = self.sigma_path[gene] = 0.0
        for row in range(len(self.factor)):
            for column in range(row + 1):
                self.covariance[row, column] = self.factor[row, column] = row == column

    @kernel
    def adopt(self, covariance: FloatRows) -> None:
        """After `reset`, take this in place of the sphere, if it is positive definite."""
        if not cholesky(covariance, self.factor, 0):
            self.reset(self.sigma)
            return
        for row in range(len(covariance)):
            copy_into(self.covariance[row], covariance[row])
            self.variances[row] = covariance[row, row]

    @kernel
    def resize(self, size: int) -> None:
        """Set the size of a generation, and what follows from it (eq. 49 to 58)."""
        self.size = size
        genes, weights = len(self.mean), self.weights[: self.size]
        good = bad = good_squares = bad_squares = 0.0
        for rank in range(self.size):
            weight = weights[rank] = math.log(0.5 * (self.size + 1) / (rank + 1))
            if weight > 0.0:
                good, good_squares = good + weight, good_squares + weight * weight
            else:
                bad, bad_squares = bad - weight, bad_squares + weight * weight
        mass = self.mass = good * good / good_squares
        speed_up = 1.0 if len(self.factor) else (genes + 2.0) / 3.0
        one = self.rank_one_rate = speed_up * 2.0 / ((genes + 1.3) * (genes + 1.3) + mass)
        # The rank-mu rate is a fifth above the tutorial's, and sigma too adapts a little faster.
        many = speed_up * 2.4 * (mass - 1.75 + 1.0 / mass) / ((genes + 2.0) * (genes + 2.0) + mass)
        many = self.rank_mu_rate = min(1.0 - one, many)
        active = min(1.0 + one / many, 1.0 + 2.0 * bad * bad / bad_squares / (mass + 2.0))
        active = min(active, (1.0 - one - many) / (many * (genes if len(self.factor) else math.sqrt(genes))))
        for rank in range(self.size):
            weights[rank] *= 1.0 / good if weights[rank] > 0.0 else active / bad

    @kernel(reorder=True)
    def sample(self, count: int, rng: Rng) -> None:
        """Fill that many columns of `steps`. A trial lies at `mean + stretch * step`."""
        short_loops()
        fill(self.lengths[:count], 0.0)
        for gene in range(len(self.mean)):
            normals, steps = self.normals[gene], self.steps[gene, :count]
            own = self.factor[gene, gene] if len(self.factor) else math.sqrt(self.variances[gene])
            drawn = count - self.mirrored
            for trial in range(count):
                normal = normals[trial] = rng.normal() if trial < drawn else -normals[trial - drawn]
                self.lengths[trial] += normal * normal
                steps[trial] = own * normal
            for other in range(gene if len(self.factor) else 0):
                add_scaled(steps, self.factor[gene, other], self.normals[other])

    @kernel
    def inject(self, trial: int) -> None:
        """Learn from a step that was not drawn just now, though no longer than is usual (Hansen, 2011)."""
        normals, steps, genes, length = self.normals, self.steps, len(self.mean), 0.0
        for gene in range(genes):
            normal = steps[gene, trial]
            for other in range(gene if len(self.factor) else 0):
                normal -= self.factor[gene, other] * normals[other, trial]
            own = self.factor[gene, gene] if len(self.factor) else math.sqrt(self.variances[gene])
            normals[gene, trial] = normal / own
            length += (normal / own) ** 2
        share = min(1.0, (math.sqrt(genes) + 2.0 * genes / (genes + 2.0)) / math.sqrt(length))
        self.lengths[trial] = max(share * share * length, 1e-12)
        for gene in range(genes):
            normals[gene, trial] *= share
            steps[gene, trial] *= share

    @kernel(reorder=True)
    def update(self, order: Ints) -> bool:
        """Learn from the trials' order, best first (eq. 41 to 47). False if the covariance broke down."""
        genes, mass = len(self.mean), self.mass
        selected, total = self.selected[: self.size], 0.0
        for rank in range(self.size):
            trial, weight = order[rank], self.weights[rank]
            total += weight
            selected[trial] = max(weight, 0.0)
            self.learnt[trial] = weight if weight > 0.0 else weight * genes / self.lengths[trial]
        self.age += 1

        rate = (mass + 2.0) / (genes + mass + 3.0)
        gain = math.sqrt(rate * (2.0 - rate) * mass)
        for gene in range(genes):
            shift = dot(selected, self.normals[gene])
            self.sigma_path[gene] = (1.0 - rate) * self.sigma_path[gene] + gain * shift
        expected = math.sqrt(genes) * (1.0 - 0.25 / genes + 1.0 / (21.0 * genes * genes))
        length = math.sqrt(dot(self.sigma_path, self.sigma_path)) / expected
        damping = 1.0 + rate + 2.0 * max(0.0, math.sqrt((mass - 1.0) / (genes + 1.0)) - 1.0)
        self.sigma *= math.exp(min(1.0, rate / damping * 1.1 * (length - 1.0)))
        steady = length < (1.4 + 2.0 / (genes + 1.0)) * math.sqrt(1.0 - (1.0 - rate) ** (2.0 * self.age))

        rate = (4.0 + mass / genes) / (genes + 4.0 + 2.0 * mass / genes)
        gain = steady * math.sqrt(rate * (2.0 - rate) * mass)
        for gene in range(genes):
            shift = dot(selected, self.steps[gene])
            self.mean[gene] += self.stretch[gene] * shift
            self.path[gene] = (1.0 - rate) * self.path[gene] + gain * shift
        lost = self.rank_one_rate * (1.0 if steady else 1.0 - rate * (2.0 - rate)) + self.rank_mu_rate * total
        return self._adapt_covariance(1.0 - lost)

    @kernel(reorder=True)
    def _adapt_covariance(self, kept: float) -> bool:
        short_loops()
        weighted, covariance = self.weighted[: self.size], self.covariance
        for gene in range(len(self.mean)):
            steps, along = self.steps[gene], self.rank_one_rate * self.path[gene]
            for trial in range(self.size):
                weighted[trial] = self.rank_mu_rate * self.learnt[trial] * steps[trial]
            variance = kept * self.variances[gene] + along * self.path[gene] + dot(weighted, steps)
            self.variances[gene] = max(variance, 0.0 if len(covariance) else 0.25 * self.variances[gene])
            if len(covariance):
                covariance[gene, gene] = variance
                for other in range(gene):
                    change = along * self.path[other] + dot(weighted, self.steps[other])
                    covariance[gene, other] = kept * covariance[gene, other] + change
        # Factoring is cubic, so it waits until the covariance has changed enough to matter.
        self.staleness += self.rank_one_rate + self.rank_mu_rate
        if self.staleness * len(self.mean) < 0.5:
            return True
        self.staleness = 0.0
        return cholesky(covariance, self.factor, 0)
