"""What the tests of searches share."""

GATED = "--instance gated --alpha 1.5 --tau 2400 --eps 1e-3 --eps 5e-4"
MINE = """
def hinted(oracle, step=1.0, beta=0.0, shape=(1, 2), kind="plain", loud=False):
    x, average = oracle.x0, 0
    while True:
        average = beta * average + (1 - beta) * oracle.gradient(x, oracle.hints.batch)
        x = x - step * oracle.hints.step * average
"""
