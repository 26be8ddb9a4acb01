"""The public names. Use them as `localicl.NAME`."""

from localicl.campaigns.compare import compare
from localicl.campaigns.comparison import Comparison
from localicl.campaigns.page import write_page
from localicl.campaigns.plots import plot_comparison
from localicl.campaigns.report import report
from localicl.campaigns.shrink import Shrunk, shrink
from localicl.compile.cnf import Cnf
from localicl.compile.formula import Formula
from localicl.engine.protocol import (
    ApproximateCounter,
    Backend,
    Capabilities,
    Counter,
    Engine,
    LpSolver,
    SatSolver,
)
from localicl.engine.registry import backends
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Effort, Step, Workload
from localicl.errors import (
    BackendBroken,
    BackendError,
    BackendFailed,
    BackendNotInstalled,
    BackendUnsuitable,
    Inconsistent,
    InputError,
    LimitExceeded,
    LocalICLError,
    LocalICLWarning,
    NotFitted,
    OutOfMemory,
    OutOfReach,
    OutOfTime,
    UnknownBackend,
)
from localicl.experiments.cubes import count_by_cubes
from localicl.experiments.curves import Curves, detailed_curves, predictive_curves
from localicl.experiments.plots import plot_risk
from localicl.experiments.risk import RiskCurves, RiskPoint, risk_curves
from localicl.formats.dimacs.problems import from_pysat
from localicl.formats.export import to_dimacs, to_pysat
from localicl.formats.load import load, save
from localicl.formats.log import Run
from localicl.learners.answers import Probabilities
from localicl.learners.bayes import Bayes, FewestErrors, Gibbs
from localicl.learners.bounds import bayes_risk_bound, fourier_dimension, gibbs_risk_bound, m_uc, m_vc
from localicl.learners.improper import FourierL1, FourierSolve, HalfspaceLP
from localicl.learners.mps import to_mps
from localicl.learners.plans import Plan
from localicl.learners.posterior import Posterior
from localicl.linear.fourier import Features, fourier_features
from localicl.linear.program import LinearProgram
from localicl.model.factors import Factor
from localicl.model.families import (
    BinarizedPerceptron,
    LiteralDisjunction,
    LocalClass,
    Parity,
    SubsetMajority,
    SubsetParity,
    TruthTable,
)
from localicl.model.functions import Functions, Table, Threshold, Xor
from localicl.model.generate import Recipe, generate
from localicl.model.inputs import literals
from localicl.model.noise import Noise
from localicl.model.prior import Prior
from localicl.model.problem import Problem
from localicl.numbers import Rounded
from localicl.runtime.limits import checkpoint, reserve
from localicl.tasks.baseline import BayesBaseline
from localicl.tasks.classes import task_model
from localicl.tasks.optimum import Optimum
from localicl.tasks.sampling import TaskEpisodes, episodes
from localicl.tasks.scoring import Score, score
from localicl.warmup import warm_up

__all__ = [
    "ApproximateCounter",
    "Backend",
    "BackendBroken",
    "BackendError",
    "BackendFailed",
    "BackendNotInstalled",
    "BackendUnsuitable",
    "Bayes",
    "BayesBaseline",
    "BinarizedPerceptron",
    "Capabilities",
    "Cnf",
    "Comparison",
    "Cost",
    "Counter",
    "Curves",
    "Effort",
    "Engine",
    "Factor",
    "Features",
    "FewestErrors",
    "Formula",
    "FourierL1",
    "FourierSolve",
    "Functions",
    "Gibbs",
    "HalfspaceLP",
    "Inconsistent",
    "InputError",
    "LimitExceeded",
    "LinearProgram",
    "LiteralDisjunction",
    "LocalClass",
    "LocalICLError",
    "LocalICLWarning",
    "LpSolver",
    "Noise",
    "NotFitted",
    "Optimum",
    "OutOfMemory",
    "OutOfReach",
    "OutOfTime",
    "Parity",
    "Plan",
    "Posterior",
    "Precision",
    "Prior",
    "Probabilities",
    "Problem",
    "Recipe",
    "RiskCurves",
    "RiskPoint",
    "Rounded",
    "Run",
    "SatSolver",
    "Score",
    "Session",
    "Shrunk",
    "Step",
    "SubsetMajority",
    "SubsetParity",
    "Table",
    "TaskEpisodes",
    "Threshold",
    "TruthTable",
    "UnknownBackend",
    "Workload",
    "Xor",
    "at_precision",
    "backends",
    "bayes_risk_bound",
    "checkpoint",
    "compare",
    "count_by_cubes",
    "detailed_curves",
    "episodes",
    "fourier_dimension",
    "fourier_features",
    "from_pysat",
    "generate",
    "gibbs_risk_bound",
    "literals",
    "load",
    "m_uc",
    "m_vc",
    "plot_comparison",
    "plot_risk",
    "predictive_curves",
    "report",
    "reserve",
    "risk_curves",
    "save",
    "score",
    "shrink",
    "task_model",
    "to_dimacs",
    "to_mps",
    "to_pysat",
    "warm_up",
    "write_page",
]
