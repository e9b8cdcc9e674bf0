"""Choose a shop's ordering rule from a simulation whose demand is random. Noise needs no option."""

import numpy as np

import skerry

DAYS, ORDER_COST, HOLDING_COST, SHORTAGE_COST = 300, 60.0, 0.1, 3.0
chance = np.random.default_rng(0)


def daily_cost(rule):
    """When the stock falls below `level`, order `amount`, which arrives overnight."""
    stock, total = rule["level"], 0.0
    for demand in chance.exponential(20, DAYS).tolist():
        if stock < rule["level"]:
            stock, total = stock + rule["amount"], total + ORDER_COST
        total += SHORTAGE_COST * max(0.0, demand - stock)
        stock = max(0.0, stock - demand)
        total += HOLDING_COST * stock
    return total / DAYS


space = {"level": skerry.Real(1, 200), "amount": skerry.Real(10, 1000)}
result = skerry.minimize(daily_cost, space, max_evals=400, rng=1)
print({name: round(value) for name, value in result.x.items()})
print(f"costs {result.fun:.2f} ± {result.fun_se:.2f} a day")
print(f"the luckiest simulation cost {result.evaluations.fun.min():.2f}")
