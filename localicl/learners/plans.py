"""A plan's steps, and the graph of the problem that it is for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from localicl.compile.order import edges
from localicl.engine.workload import Step
from localicl.formats.frames import data_frame
from localicl.model.functions import Functions
from localicl.model.problem import Problem


class Plan(list[Step]):
    """A step for each part of the problem."""

    def __init__(self, steps: Iterable[Step], problem: Problem) -> None:
        super().__init__(steps)
        self.problem = problem

    def graph(self) -> Any:
        """For networkx: the 1-based bits, joined where an example or a constraint reads both."""
        import networkx

        problem = self.problem
        graph = networkx.Graph()
        graph.add_nodes_from((bit, {"name": problem.name(bit)}) for bit in range(1, problem.n + 1))
        functions = Functions.join([problem.examples, problem.constraints])
        graph.add_edges_from((a + 1, b + 1) for a, b in edges(functions, problem.n))
        return graph

    def to_frame(self) -> Any:
        return data_frame(list(map(asdict, self)))
