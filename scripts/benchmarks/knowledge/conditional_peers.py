"""Optuna and SBArchOpt on a hierarchical problem. Each makes its own initial design."""

from benchmarks.optimizers.session import minimised

from distopt.core.variables import Choice, Integer


def _suggest(trial, name, variable):
    if isinstance(variable, Choice):
        return trial.suggest_categorical(name, variable.choices)
    suggest = trial.suggest_int if isinstance(variable, Integer) else trial.suggest_float
    return suggest(name, variable.low, variable.high)


def optuna(session, case, sampler, by_run):
    """`by_run` asks for active variables alone. Otherwise it asks for all, and drops the rest."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problem, common = session.problem, {"seed": session.seed, "n_startup_trials": case.initial}
    chosen = optuna.samplers.TPESampler(multivariate=True, group=True, **common)
    if sampler == "gp":
        # The Gaussian process leaves conditional variables to another sampler.
        chosen = optuna.samplers.GPSampler(
            independent_sampler=optuna.samplers.TPESampler(**common),
            deterministic_objective=True,
            **common,
        )
    study = optuna.create_study(directions=["minimize"] * len(problem.objectives), sampler=chosen)
    while True:
        trial = study.ask()
        if not by_run:
            for name, variable in problem.variables.items():
                _suggest(trial, name, variable)
        outputs = session.evaluate(case.design(lambda n, v, t=trial: _suggest(t, n, v)))
        for name in problem.constraints:
            trial.set_constraint(name, outputs[name])
        study.tell(trial, minimised(problem, outputs).tolist())


def arch_sbo(session, case):
    """ArchSBO as its manual sets it up. It also knows how the problem corrects invalid designs."""
    from pymoo.core.evaluator import Evaluator
    from sb_arch_opt.algo.arch_sbo import get_arch_sbo_gp

    source = case.source()
    algorithm = get_arch_sbo_gp(source, init_size=case.initial)
    algorithm.setup(source, termination=("n_eval", 10**6), seed=session.seed)
    while True:
        population = algorithm.ask()
        for x in population.get("X"):
            session.evaluate(dict(zip(session.problem.variables, x.tolist(), strict=True)))
        algorithm.tell(Evaluator().eval(source, population))
