"""What the tests of comparisons share."""

import math

C = "compare --alpha 1.5 --budget 300"
METHODS = """
import os, numpy as np
def lion(oracle, step, batch, schedule):
    x, mean = oracle.x0, 0
    while True:
        factor, g = schedule(), oracle.gradient(x, batch)
        x, mean = x - step * factor * np.sign(0.9 * mean + 0.1 * g), 0.99 * mean + 0.01 * g
def normalised(oracle, lr, batch, schedule):
    x = oracle.x0
    while True:
        factor, g = schedule(), oracle.gradient(x, batch)
        x = x - lr * factor * g / (np.linalg.norm(g) or 1)
def adagrad(oracle, learning_rate, batch, schedule):
    x, squares = oracle.x0, 0
    while True:
        factor, g = schedule(), oracle.gradient(x, batch)
        squares = squares + g * g
        x = x - learning_rate * factor * g / (np.sqrt(squares) + 1e-10)
def stepless(oracle):
    x = oracle.x0
    while True:
        x = x - oracle.gradient(x, 4) / 2
def explodes(oracle, step, batch):
    oracle.gradient(oracle.x0, batch)
    oracle.gradient(oracle.x0 + np.inf, batch)
def interrupted(oracle, step, batch):
    oracle.gradient(oracle.x0, batch)
    if os.path.exists("stop"): raise KeyboardInterrupt
    stepless(oracle)
"""


def said(result):
    return " ".join(f"{result.stdout} {result.stderr}".split())


def gd_with(gain, cost=1, steps=math.inf):
    def gd(oracle, step):
        x = oracle.x0
        while oracle.calls < steps:
            x = x - gain * step * oracle.gradient(x, cost)

    return gd
