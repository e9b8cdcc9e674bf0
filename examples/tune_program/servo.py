"""A stand-in for your simulator: the step response of a mass under a controller with a filtered sensor."""

import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--gain", type=float)
parser.add_argument("--damping", type=float)
parser.add_argument("--window", type=int)
parser.add_argument("--filter", choices=["mean", "median"])
settings = parser.parse_args()

STEP = 0.01
speed = position = error = overshoot = 0.0
speeds = []
for tick in range(500):
    speeds.append(speed + (3.0 if tick % 17 == 0 else 0.0))  # the sensor has spikes
    recent = sorted(speeds[-settings.window :])
    sensed = recent[len(recent) // 2] if settings.filter == "median" else sum(recent) / len(recent)
    force = settings.gain * (1 - position) - settings.damping * sensed
    speed += STEP * max(-10, min(10, force))
    position += STEP * speed
    error += STEP * abs(1 - position)
    overshoot = max(overshoot, position - 1)

print(f"error = {error}")
print(f"overshoot = {overshoot}")
