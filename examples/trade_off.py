"""Trade the mass of a bracket's tube against how far it sags, with a limit on its stress."""

import math

import skerry

LENGTH, LOAD = 0.8, 1500.0  # metres, newtons
METALS = {  # density, stiffness and strength, in SI units
    "aluminium": (2700, 69e9, 160e6),
    "steel": (7850, 210e9, 300e6),
    "titanium": (4430, 114e9, 700e6),
}


def bracket(design):
    density, stiffness, strength = METALS[design["metal"]]
    outer = design["diameter"] / 1000
    inner = outer - 2 * design["wall"] / 1000
    inertia = math.pi / 64 * (outer**4 - inner**4)
    costs = {
        "mass": density * LENGTH * math.pi / 4 * (outer**2 - inner**2),
        "sag": 1000 * LOAD * LENGTH**3 / (3 * stiffness * inertia),
    }
    return costs, {"utilisation": LOAD * LENGTH * outer / (2 * inertia) / strength}


space = {
    "metal": skerry.Choice(list(METALS)),
    "diameter": skerry.Real(20, 80),  # millimetres
    "wall": skerry.Real(1, 8, step=0.5),
}
front = skerry.pareto(
    bracket, space, objectives=["mass", "sag"], limits={"utilisation": {"max": 1}}, max_evals=2000, rng=1
)
for choice in front.spread(6):
    print("{:6.2f} kg {:7.2f} mm  {}".format(*choice.fun, choice.x))
print("the knee:", front.knee.x)
