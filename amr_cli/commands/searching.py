"""What `search` and `describe` share: the one way from their arguments to an exit status."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from amr_cli.audio.discovery import Listing, survey
from amr_cli.audio.inputs import as_files
from amr_cli.audio.pipes import STDIN, is_pipe
from amr_cli.commands.reporting import Outputs
from amr_cli.features.extraction import CHANGED, Selection
from amr_cli.search.collection import Search
from amr_cli.search.model import Model
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError
from amr_cli.support.files import fingerprint, has_changed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    listing: Listing
    selection: Selection
    outputs: Outputs

    @classmethod
    def checked(cls, paths: Sequence[Path], selection: Selection, outputs: Outputs) -> "Run":
        """What can be refused is, before a model has to be downloaded."""
        listing = survey(paths)
        outputs.check(listing.files)
        if STDIN in listing.files and os.isatty(0):
            raise AmrError("standard input is a terminal; pipe audio in, or name a file")
        if len(listing.files) == 1 and not is_pipe(listing.files[0]):
            from amr_cli.audio.reading import AudioFile

            with AudioFile(listing.files[0], track=selection.track):
                pass
        return cls(listing, selection, outputs)

    def carry_out(
        self, model: Model, job: Search, verb: str, explain: Callable[[Search, Results], None]
    ) -> int:
        """The exit status, as grep's. `explain` says what the results leave out."""
        files, selection, outputs = self.listing.files, self.selection, self.outputs
        states = {path: fingerprint(path) for path in files if os.path.isfile(path)}
        with as_files(files, read_twice=outputs.reread_audio or model.reads_twice) as named:
            results = job.run(model.extractor.recordings(named, selection, verb), named)
            results = replace(results, channel=selection.channel, track=selection.track)
            try:
                if results.files:
                    outputs.print(results)
                    explain(job, results)
                    outputs.write_extras(results)
            finally:
                for path, state in states.items():
                    if str(path) in results.files and has_changed(path, state):
                        log.warning("%s: %s", path, CHANGED)
        self.listing.close(failed=[name for name in named if name not in results.files])
        return 2 if results.failures or self.listing.faults else 0 if results.moments else 1
