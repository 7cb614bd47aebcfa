"""`make templates`: traces the default model, and keeps its graphs without their weights.

Those of earlier default models stay, since every index holds a copy of the model that made it.
"""

from amr_cli.model.onnx.parts import parts_of
from amr_cli.model.onnx.sessions import TOKENIZER
from amr_cli.model.stored import DEFAULT_MODEL, locate
from amr_cli.support.files import remove


def main() -> None:
    for part in parts_of(locate(DEFAULT_MODEL)):
        remove(folder := part.bundled_templates)
        folder.mkdir(parents=True)
        part.write_templates(folder)
        remove(folder / TOKENIZER)


if __name__ == "__main__":
    main()
