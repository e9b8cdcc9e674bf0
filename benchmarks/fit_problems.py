"""Made-up calibration jobs. Each gives its residuals, in units of their errors, its bounds and the truth."""

import numpy as np
from numba import njit


@njit(cache=True)
def _culture_rates(y, p):
    """Cells, substrate, product and debris: Monod growth, inhibited by substrate and product."""
    food = max(y[1], 0.0)
    growth = p[0] * food / (p[1] + food + food * food / p[2]) / (1 + max(y[2], 0.0) / p[3])
    eaten = growth / p[5] + p[8] * food / (0.1 + food)
    rates = (growth - p[4]) * y[0], -eaten * y[0], (p[6] * growth + p[7]) * y[0], p[4] * y[0] - p[9] * y[3]
    return np.array(rates)


@njit(cache=True)
def _culture(p):
    y, samples, h = np.array([0.2, 20.0, 0.0, 0.0]), np.empty((15, 4)), 2 / 30
    for sample in range(15):
        for _ in range(30):
            a = _culture_rates(y, p)
            b = _culture_rates(y + h / 2 * a, p)
            c = _culture_rates(y + h / 2 * b, p)
            y += h / 6 * (a + 2 * b + 2 * c + _culture_rates(y + h * c, p))
        samples[sample] = y
    return samples


def _in_logarithms(model, true, share, draw):
    """Each parameter is known within a factor of 100, and each column measured to a share of its peak."""
    rng, true = np.random.default_rng(draw), np.array(true, float)
    lows, exact = np.log10(true) - rng.uniform(0.4, 1.6, len(true)), model(true)
    errors = share * np.abs(exact).max(0)
    measured = exact + errors * rng.normal(size=exact.shape)

    def residuals(x):
        return np.nan_to_num((model(10**x) - measured) / errors, nan=1e6).clip(-1e6, 1e6).ravel()

    return residuals, list(zip(lows, lows + 2)), np.log10(true)


def culture_fit(draw):
    return _in_logarithms(_culture, [0.5, 1, 40, 15, 0.03, 0.4, 0.8, 0.02, 0.05, 0.1], 0.02, draw)


def decays(draw):
    """Three exponentials at 2,000 times."""
    t = np.linspace(0, 10, 2000)[:, None]
    return _in_logarithms(lambda p: np.exp(-t * p[3:]) @ p[:3], [5, 2, 1, 6, 1, 0.15], 0.005, draw)


def impedance(draw):
    """A battery's equivalent circuit: a resistor, two depressed arcs and diffusion."""
    s = 1j * np.logspace(-2, 5, 50)

    def model(p):
        z = p[0] + p[1] / (1 + (s * p[2]) ** 0.9) + p[3] / (1 + (s * p[4]) ** 0.8) + p[5] / np.sqrt(s)
        return np.column_stack([z.real, z.imag])

    return _in_logarithms(model, [0.02, 0.01, 1e-3, 0.03, 0.1, 0.004], 0.005, draw)


def dosing(draw):
    """A drug that is absorbed, spreads over two compartments and has a saturating effect."""
    t = np.linspace(0.25, 24, 30)

    def model(p):
        rates = np.array([[-p[0], 0, 0], [p[0], -p[1] - p[2], p[3]], [0, p[2], -p[3]]])
        roots, vectors = np.linalg.eig(rates)
        amounts = ((np.exp(np.outer(t, roots)) * np.linalg.pinv(vectors)[:, 0]) @ vectors.T).real
        return np.column_stack([amounts[:, 1] / p[4], p[5] * amounts[:, 2] / (p[6] + amounts[:, 2])])

    return _in_logarithms(model, [1.2, 0.2, 0.5, 0.15, 10, 80, 0.2], 0.01, draw)


def peaks(draw):
    """Three overlapping lines of a spectrum on a slope. It has many local minima."""
    rng, t = np.random.default_rng(draw), np.linspace(0, 1, 300)[:, None]
    true = np.concatenate([rng.uniform(1, 4, 3), [0.25, 0.5, 0.7], rng.uniform(0.03, 0.08, 3), [0.5, 0.3]])

    def model(x):
        return np.exp(-0.5 * ((t - x[3:6]) / x[6:9]) ** 2) @ x[:3] + x[9] + x[10] * t[:, 0]

    measured = model(true) + 0.05 * rng.normal(size=len(t))
    bounds = [(0, 5)] * 3 + [(0, 0.5), (0.2, 0.9), (0.4, 1)] + [(0.01, 0.2)] * 3 + [(-1, 2)] * 2
    return lambda x: (model(x) - measured) / 0.05, bounds, true


def ringing(draw):
    """A damped oscillation, with a local minimum for each wrong number of periods."""
    rng, t = np.random.default_rng(draw), np.linspace(0, 6, 120)
    true = np.array([2, 0.3, rng.uniform(2, 14), rng.uniform(-2, 2), 0.4])

    def model(x):
        return x[0] * np.exp(-x[1] * t) * np.cos(x[2] * t + x[3]) + x[4]

    measured = model(true) + 0.05 * rng.normal(size=len(t))
    return lambda x: (model(x) - measured) / 0.05, [(0.1, 5), (0, 2), (1, 15), (-4, 4), (-2, 2)], true


PROBLEMS = {each.__name__: each for each in (culture_fit, decays, impedance, dosing, peaks, ringing)}
