"""How many everyday wordings reach the right sound, and how many unknown kinds are claimed.

Usage: python benchmarks/wordings.py [MODEL [LISTS]]

The lists are model-labelled, and were written without sight of the vocabulary's captions. A kind
that the model has since learnt is listed under "learnt", and is not counted as a false claim.
Each right reading is a regular expression, or null for a refusal.
"""

import json
import logging
import re
import sys
from pathlib import Path

from common import markdown

from amr_cli import Model


def main(model: Model, path: Path) -> None:
    logging.disable(logging.WARNING)
    lists, rows = json.loads(path.read_text()), []
    for kind in ("known", "unknown", "learnt", "sentences", "tuning sentences"):
        wrong = []
        for text in lists.get(kind, ()):
            query = model.query(text)
            heard_as = query.heard_as if query.answerable else ""
            readings = [None] if kind == "unknown" else lists[kind][text]
            if not any(re.fullmatch(reading or "", heard_as) for reading in readings):
                wrong.append(f"{text} ({heard_as or 'refused'})")
        count = len(lists.get(kind, ()))
        rows.append((kind, count, count - len(wrong), "; ".join(wrong)))
    print(markdown(["List", "Queries", "Right", "Wrong"], rows))


if __name__ == "__main__":
    main(Model(*sys.argv[1:2]), Path(*sys.argv[2:3] or [Path(__file__).with_suffix(".json")]))
