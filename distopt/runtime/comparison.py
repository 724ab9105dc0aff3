"""What `sweep` returns: its tables, a recommendation and a page."""

import os
from pathlib import Path

from distopt.errors import InputError, near_miss
from distopt.runtime import advice
from distopt.runtime.summaries import Summaries


class Comparison(Summaries):
    """The tables of a sweep, and what they mean for a study."""

    @property
    def recommendation(self) -> str:
        """For the last cost, and the fewest workers that come within a tenth of the best time."""
        return self.recommend()

    @property
    def notes(self) -> list[str]:
        """What the figures rest on."""
        return advice.notes(self)

    def recommend(self, workers: int | None = None, sim_time: str | None = None) -> str:
        """For one of the swept numbers of workers, and one cost as the tables name it."""
        sim_time = sim_time or [*self.grid.costs][-1]
        workers = workers or self.enough_workers(sim_time)
        for value, axis in ((workers, self.grid.workers), (sim_time, self.grid.costs)):
            if value not in axis:
                raise InputError(f"{value!r} was not swept. {near_miss(value, map(str, axis))}")
        return advice.recommendation(self, workers, sim_time)

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the HTML page, by default beside the table."""
        from distopt.runtime.page import page_of  # Imports plotly, which is slow.

        return page_of(self).write(path or self.directory / "runtime.html")

    def __repr__(self) -> str:
        return f"<Comparison: {self.recommendation}>"
