"""BoTorch's multi-fidelity max-value entropy search (GIBBON), weighed by cost."""

import numpy as np
import torch
from benchmarks.knowledge.cheap_models import SHARE
from botorch.acquisition import PosteriorMean
from botorch.acquisition.cost_aware import InverseCostWeightedUtility
from botorch.acquisition.max_value_entropy_search import qMultiFidelityLowerBoundMaxValueEntropy
from botorch.acquisition.utils import project_to_target_fidelity
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskMultiFidelityGP
from botorch.models.cost import AffineFidelityCostModel
from botorch.optim import optimize_acqf, optimize_acqf_mixed
from gpytorch.mlls import ExactMarginalLogLikelihood

STEPS, TRUE_STARTS = 60, 3


def run(pair, seed):
    """The cost and the objective (n, 1) after each step, for one objective without constraints.

    It is credited with its best true run, and with the design that its model thinks best, for the
    cost of running that once at the end.
    """
    torch.manual_seed(seed)
    space, [name] = pair.problem.space, pair.problem.objectives
    d = space.dimension
    bounds = torch.tensor([[0.0] * (d + 1), [1.0] * (d + 1)], dtype=torch.double)
    costs = AffineFidelityCostModel({d: 1 - SHARE}, fixed_cost=SHARE)
    effort = {"q": 1, "num_restarts": 4, "raw_samples": 256, "options": {"maxiter": 40}}

    def value(point):
        [design] = space.decode(point[None, :d].numpy())
        return -(pair.true if point[d] else pair.cheap)(design)[name]

    starts = torch.quasirandom.SobolEngine(d, True, seed).draw(4 * d, dtype=torch.double)
    x = torch.cat([starts, starts[:TRUE_STARTS]])
    x = torch.cat([x, (torch.arange(len(x)) >= len(starts))[:, None]], dim=1)
    y, spent, best = [value(point) for point in x], [], []
    for _ in range(STEPS):
        model = SingleTaskMultiFidelityGP(
            x, torch.tensor(np.array(y))[:, None], data_fidelities=[d]
        )
        fit_gpytorch_mll(
            ExactMarginalLogLikelihood(model.likelihood, model),
            optimizer_kwargs={"options": {"maxiter": 40}},
        )
        pick, _ = optimize_acqf(PosteriorMean(model), bounds, fixed_features={d: 1.0}, **effort)
        spent.append(float(costs(x).sum()) + 1)
        best.append(max(value(pick[0]), np.array(y)[x[:, d] == 1].max()))
        acquisition = qMultiFidelityLowerBoundMaxValueEntropy(
            model,
            torch.cat([torch.rand(1000, d, dtype=torch.double), x[:, :d], pick[:, :d]]),
            cost_aware_utility=InverseCostWeightedUtility(costs),
            project=lambda points: project_to_target_fidelity(points, {d: 1.0}, d + 1),
        )
        point, _ = optimize_acqf_mixed(
            acquisition, bounds, fixed_features_list=[{d: 0.0}, {d: 1.0}], **effort
        )
        x = torch.cat([x, point.detach()])
        y.append(value(x[-1]))
    return {"cost": np.array(spent), "y": -np.array(best)[:, None]}
