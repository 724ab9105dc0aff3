"""The tuned constants of the default method and its models, in one table.

All are our own choices, found by experiment. They are read at the time of use, so an experiment
can set one (`tuning.RISK_POWER = 0`) in the process that fits and proposes; only `ACTIVE_ROWS` is
read at import. Tolerances and limits on cost stay beside their code. Lengths are in the unit cube.
"""

# When to fit, and on what
REFIT_GROWTH = 0.25  # A fit is due once the history has grown by this share over `effort` squared,
REFIT_ROWS = 250  # or by this many rows.
ACTIVE_ROWS = 240  # The default for the most rows that one model is fitted to.
EXTRA_ROWS = 48  # How many more it may be conditioned on before its rows are chosen again.
RESCALE_GROWTH = 1.5  # Outputs are standardised and warped again once their rows grow this much.
FIRST_FIT_STEPS = 21  # Likelihood evaluations without a warm start,
REFIT_STEPS = 7  # and with one.
SYMMETRY_RUNS = 50  # A study must be this long to spend a run on testing for symmetry.

# The regressor's log-normal priors. A spread is (each parameter's own, shared by all).
LENGTH = 0.55  # Times the root of the dimension.
LENGTH_SPREAD = (0.5, 1.0)
TREND = (14.0, 1.5, 3.0, 7.0)  # As the fields of `Quadratic`.
TREND_SPREAD = (1.4, 2.0)
NUGGET, NUGGET_SPREAD = 1e-7, 6.0
NOISY_NUGGET, NOISY_NUGGET_SPREAD = 1e-2, 2.0

# Ordered choices
MOST_SKEW = 0.4  # If the median lies farther from the middle of the range, ranks replace values.
LABEL_WEIGHT = 1.0  # As labels, two options lie this many times their mean spacing apart.
LABEL_LENGTH_SPREAD = (1.5, 1.0)  # As `LENGTH_SPREAD`, and wide, so that the evidence decides.
REDRAWN_SHARE = 0.3  # Of the mutations that change the option, those that ignore the order.
FEW_OPTIONS = 6  # With no more, the first and the last are as promising as the others.

# Conditional variables
BRANCH_CANDIDATES = 64
BRANCH_STD = 1.5  # In branches off the front, the models' uncertainty is multiplied by this,
BRANCH_WEIGHT = 0.3  # and the improvement that results by this.

# Output warps
WARP_LEAST_VALUES = 5  # Fewer distinct values cannot tell scales apart.
WARP_KNEE = 0.2  # Below this ratio a logarithm goes on as a straight line.
LOG_WARP_COST = 0.8  # The log likelihood that a logarithm must gain over no warp,
SHIFTED_WARP_COST = 2.5  # and a warp whose pole lies just below the data.
# The pole's distance below the least value and the unit, in spreads of the better half; the power.
SHIFTED_WARPS = ((1, 0.2, 0), (0.2, 0.1, 0), (0.2, 0.1, 0.5), (0, 1, 0), (1, 0.1, 2))

# Wild values. Heights are measured from an output's least value.
WILD_RATIO = 4.0  # A suspect is this many times as high as its neighbours, or as all lower values.
WILD_COST = 5.2  # The log likelihood that calling a value wild must gain.
SURE_GAP = 10.0  # Beyond a gap of this ratio and more, no likelihood is needed.
ORDINARY_SHARE = 0.3  # The values in at least this share of the space are ordinary.
SCREENING_NUGGET = 1e-2
BLOWN_UP = 1000.0  # In median deviations: an output so far out is a suspect whatever its formula.

# The other outputs of a run that failed to give one. A value is odd if it misses its prediction
ODD_DEVIATIONS = 4.0  # by this many standard deviations
ODD_SHARE = 0.02  # plus this share of the output's range.
MOST_ODD = 0.25  # If a larger share of such runs has an odd value, none of them is believed.

# Crashes
LEAST_DECLARED = 3  # This many infeasible runs show that the simulator tells them from crashes.
CRASH_CLUSTERING = 0.25  # Crashes cluster if they are this much commoner next to other crashes.

# The Gaussian-process classifier
CLASSIFIER_LENGTH = 0.3  # Times the root of the dimension.
CLASSIFIER_LENGTH_SPREAD = (0.4, 0.7)
CLASSIFIER_TREND = (1.0, 0.0, 0.0, 0.8)  # Most regions are roughly a half-space or a ball.
CLASSIFIER_DAMPING = 0.7
CLASSIFIER_STEP = 0.3  # The largest change of a log length in one gradient step.
CLASSIFIER_FIRST_FIT_STEPS, CLASSIFIER_REFIT_STEPS = 6, 3
PRIOR_RANDOM_FAILURES, PRIOR_SUCCESSES = 0.5, 20.0  # Pseudo-counts for the label noise.

# The polytope classifier, and its blend with the other
FACET_COUNTS = (1, 2, 4, 6)  # The sizes that a fit tries.
MOST_FACETS = 8
FACET_CURVATURE = 0.3  # The prior variance of a squared term, relative to a linear one.
FACET_SHRINKAGE = 0.3  # How firmly each term keeps its prior variance.
FACET_DAMPING = 0.6
HARD_SWEEPS, SOFT_SWEEPS = 3, 5  # With each failure assigned to one facet, and then shared.
CLASSIFIER_ODDS = 4.0  # Prior odds against the polytope, which is overconfident when wrong.
BLEND_TEMPERING = 0.12  # Leave-one-out scores are approximate, so they count less than evidence.

# Objective scaling, in shares of an objective's range
REFERENCE_RELAXATION = 0.2  # How far past the nearest miss a reference goes that nothing beats.
REFERENCE_MARGIN = 0.1  # How far past the front an unknown reference surely lies,
REFERENCE_TAIL = 0.7  # and how much farther on average.
LEAST_TRADE_OFF = 0.03  # An end of the front that gains less per unit lost sets no range.
FLOOR_POWER = 2  # Going below a least value counts for less by this power of its repeats.

# The acquisition's terms
MOST_BOXED_POINTS = {1: float("inf"), 2: 80, 3: 32, 4: 12}  # By objectives; beyond, Monte Carlo.
OPTIMISM = 0.6  # The share of the standard deviations that counts in the improvement.
RISK_THRESHOLD = 0.6  # Below this probability of feasibility,
RISK_POWER = 3  # it is raised to this many more powers.
VIOLATION_TARGET = 0.8  # While nothing is feasible, aim at this share of the least violation.
CENTRING = 22.0  # Over the number of successes: the cost of a squared distance from the centre.
BELIEVED_PROBABILITY = 0.3  # A pending design this likely to be feasible joins the front.
MOST_BELIEVED = 32  # The most pending designs that the regressors are conditioned on.
SMOOTHING_NUGGET = 1e-4  # Above this, a model of exact outputs does not interpolate them.

# Formulas of outputs. A bandwidth is a share of the spread of a formula's samples.
FORMULA_SAMPLES = 16  # For the improvement.
OBJECTIVE_BANDWIDTH = 0.1
CONSTRAINT_BANDWIDTH = 0.25

# Durations, under a time limit
DURATION_SPREAD = 0.15  # Durations vary if the standard deviation of their logarithm is above this,
DURATION_EVIDENCE = 3.0  # and depend on the design if that gains this much log likelihood.
DURATION_POWER = 4.0  # The improvement is divided by this power of the seconds, at the start.
QUICKEST_OF = 12  # How many random designs are drawn for each initial one.

# Exploration
EXPLORATION_CANDIDATES = 128
EXPLORATION_CEILING = 0.02  # All improvements above this share of the hypervolume count alike.
SPACE_FILLING_WEIGHT = 0.1
SPACE_FILLING_STD = 0.15  # The share of the models' uncertainty that counts.
UNPROMISING_WEIGHT = 0.04  # Of an empty region where no improvement is predicted,
FEASIBLE_WEIGHT = 0.4  # and of one that is likely to be feasible: a jump may hide there.
EDGE_WEIGHT = 0.4  # Bounds usually enclose what is plausible, so space near them counts for less.
REACH, REACH_DECAY = 0.35, 6  # Farther from the front, the log score falls at this rate.
HIDDEN_REGION_PRIOR = 0.04  # The weight of undiscovered regions when every run has worked.
SMALL_REGION = 0.13  # A feasible share of the cube that alone gives them full weight.
DISCONNECTION_WEIGHT = 2.5
MODEL_ERROR = 0.1  # The probability that the models misjudge a perturbation, and their error if so.

# The search for the acquisition's maximum
UNIFORM_CANDIDATES, LOCAL_CANDIDATES, CHILDREN = 24, 96, 48
WARM_STARTS, WARM_START_SPACING = 24, 0.05
REFINED_CANDIDATES = 6
REFINEMENT_STEPS = (0.08, 0.05, 0.1, 0.03, 0.05, 0.015)  # One for each round.
ENOUGH_PROGRESS = 0.7  # A round that adds less to the score is the last.
ENOUGH_PROGRESS_CONSTRAINED = 0.005  # Numeric constraints make sharp ridges, slow to follow.
POLL_STEP = 0.4  # Of a round's step.
POLLED_VARIABLES = 32
LINE_SEARCH_GROWTH = 2.3
FULL_SEARCHES = 8  # Later designs of one request get a short search from the warm starts.
BLEND_SHARE, RECOMBINED_SHARE = 0.35, 0.5  # Of local candidates: blends, and blends or crossovers.
UNMUTATED_SHARE = 0.6  # Of those recombined.
MUTATION_STEP = 0.2
TO_BOUND_PROBABILITY = 0.1

# Cheaper levels and superseded runs. Costs are in true runs.
GUIDE_LOG_ODDS = 1.0  # Beforehand, that another source says something about the truth.
GUIDE_GAIN = 0.2  # The log likelihood that it must then gain with each of the first true runs.
GUIDE_ERROR, GUIDE_ERROR_SPREAD = 0.1, 1.5  # Log-normal, as a share of how much the output varies.
GUIDE_SLOPE_SPREAD = 0.5
TWINS = 16  # The first true designs, which are run at the cheaper levels too.
CHEAP_PREFERENCE = 2.0  # Gains are divided by this power of the cost, since a true run can wait.
CHEAP_ALLOWANCE, CHEAP_PER_TRUE = 1.0, 0.3  # What cheaper levels may cost: at first, and per run.
DOOMED_PROBABILITY = 0.3  # A source that gives a design less chance to work says that it fails.
FIRST_UNWARNED_RUN = 8  # From here, whenever the true runs have doubled, one tests such failures.
