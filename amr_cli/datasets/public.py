"""The public benchmarks: where their files come from, and where they are kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from amr_cli.datasets.annotations import Annotation, read_annotations
from amr_cli.datasets.sources import FeatureFiles
from amr_cli.support.errors import AmrError

DatasetName = Literal["castella", "clotho-moment", "unav100", "tut2017"]
Split = Literal["train", "val", "test"]


@dataclass(frozen=True)
class Dataset:
    name: DatasetName
    stem: str
    """Of its annotation files, and their folder in line/lighthouse."""
    splits: tuple[Split, ...]
    hub_repository: str | None = None
    """Holds its features. Without one, they are on Zenodo."""

    def annotation_file(self, split: Split) -> str:
        return f"{self.stem}_{split}_release.jsonl"

    def feature_folder(self, root: Path) -> Path:
        published = root / "features" / self.stem.replace("_", "-")
        by_name = root / "features" / self.name
        return by_name if by_name.is_dir() and not published.is_dir() else published

    def download_command(self, root: Path) -> str:
        return f"`amr download {self.name} --data-dir {root}`"

    def annotations(self, root: Path, split: Split) -> list[Annotation]:
        """From the folder that `amr download` fills, or from a checkout of line/lighthouse."""
        if split not in self.splits:
            raise AmrError(
                f"{self.name} has no {split} split; it is for testing a model trained elsewhere: "
                f"`amr evaluate --dataset {self.name} --model MODEL`"
            )
        for folder in (root / self.stem, root / "data" / self.stem, root):
            if (folder / self.annotation_file(split)).is_file():
                return read_annotations(folder / self.annotation_file(split))
        raise AmrError(
            f"{root} holds no {self.annotation_file(split)}; run {self.download_command(root)}"
        )

    def features(self, root: Path) -> FeatureFiles:
        remedy = f"run {self.download_command(root)}"
        if not self.feature_folder(root).is_dir():
            raise AmrError(
                f"{self.feature_folder(root)}: no such folder; {remedy}, or give --audio-dir"
            )
        return FeatureFiles(self.feature_folder(root), remedy)


_ALL: tuple[Split, ...] = ("train", "val", "test")
DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset("castella", "castella", _ALL, "lighthouse-emnlp2024/CASTELLA_CLAP_features"),
        Dataset(
            "clotho-moment",
            "clotho_moment",
            _ALL,
            "lighthouse-emnlp2024/Clotho-Moment_CLAP_features",
        ),
        Dataset("unav100", "unav100-subset", ("test",)),
        Dataset("tut2017", "tut2017", ("test",)),
    )
}
