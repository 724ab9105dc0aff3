"""Commands that read a study."""

import sys

from distopt.cli.output import AsJson, Directory, print_front
from distopt.text import printable


def front(directory: Directory, as_json: AsJson = False) -> None:
    """Print the Pareto front of a finished or running study."""
    from distopt.store.reader import load

    result = load(directory)
    print(printable(result.summary()), file=sys.stderr)
    print_front(result, as_json=as_json)
