"""All that a report says, before it is put into any format."""

from collections.abc import Sequence
from dataclasses import dataclass

from wdc.report import matrix
from wdc.report.accuracy import accuracy_table, further_tables
from wdc.report.cells import Cell, read_cells
from wdc.report.comparisons import Comparisons, compare, is_headline
from wdc.report.conditions import Condition, find_conditions
from wdc.report.leaderboards import leaderboards
from wdc.report.pairing import check_same_test_data
from wdc.report.sources import Source
from wdc.report.tables import Table


@dataclass(frozen=True)
class Contents:
    sources: Sequence[Source]
    cells: list[Cell]
    conditions: list[Condition]
    comparisons: Comparisons
    matrices: list[Table]
    verdicts: Table | None
    other_verdicts: Table | None
    leaderboards: list[Table]
    accuracy: Table
    further: list[Table]

    @property
    def tables(self) -> list[Table]:
        """The tables that are also written as Markdown and LaTeX."""
        verdicts = self.verdicts or self.other_verdicts
        return [self.accuracy, *self.matrices, *self.leaderboards, *filter(None, [verdicts]), *self.further]


def read_contents(sources: Sequence[Source]) -> Contents:
    cells = read_cells(sources)
    check_same_test_data(cells)
    conditions = find_conditions(cells)
    shown = {*matrix.overview(conditions)}
    comparisons = compare(c for c in conditions if c in shown or c.whole or is_headline(c))
    return Contents(
        sources,
        cells,
        conditions,
        comparisons,
        matrix.matrices(cells, conditions),
        *matrix.comparison_tables(comparisons),
        leaderboards(cells),
        accuracy_table(cells),
        further_tables(cells),
    )
