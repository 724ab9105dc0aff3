"""distopt's methods, through ask and tell."""

from collections import deque

from distopt.optimizer import Optimizer


def run(session, method="bayes", in_flight=1, reference=True):
    """With several designs in flight, the oldest finishes and is replaced at once."""
    problem = session.problem if reference else session.problem.replace(reference=None)
    initial = session.initial()
    optimizer = Optimizer(problem, method, session.seed, budget=session.planned - len(initial))
    for x, outputs in initial:
        optimizer.add(x, outputs)
    running = deque()
    while True:
        running.extend(optimizer.ask(in_flight - len(running)))
        if not running:
            return
        trial = running.popleft()
        optimizer.tell(trial, session.evaluate(trial.x))
