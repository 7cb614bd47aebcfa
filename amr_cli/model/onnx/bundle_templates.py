"""`make templates`: traces the default model, and keeps its graphs without their weights."""

from pathlib import Path
from tempfile import TemporaryDirectory

from amr_cli.model.onnx.graph_files import write_template
from amr_cli.model.onnx.prepared import AudioPart, NetworkPart, TextPart
from amr_cli.model.stored import DEFAULT_MODEL, bundled_folder, locate
from amr_cli.support.files import remove


def main() -> None:
    model = locate(DEFAULT_MODEL)
    remove(bundled_folder() / "graphs")
    for part in AudioPart(model.encoders.audio), TextPart(model.encoders.text), NetworkPart(model):
        with TemporaryDirectory() as traced:
            part.trace(Path(traced), int8=False)
            part.templates.mkdir(parents=True)
            for graph in Path(traced).glob("*.onnx"):
                write_template(graph, part.weights(), part.templates / graph.name)


if __name__ == "__main__":
    main()
