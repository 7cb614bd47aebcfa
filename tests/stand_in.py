"""A model of a few kilobytes, in which each sound is a pure tone. It needs no download or torch."""

import numpy as np
import onnx
from tokenizers import Tokenizer, models, pre_tokenizers

from amr_cli.encoders.specs import EncoderPair
from amr_cli.model.calibration import Calibration
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import DecodingSettings, Export, Manifest
from amr_cli.network.settings import NetworkSettings

RATE, HOP = 16_000, 3200
HERTZ = {"dog barking": 1000, "siren": 440, "church bells": 2000, "whistle": 3000}
WIDTH = len(HERTZ) + 1
"""Each tone's amplitude, and a constant that stands for all else."""


def tone(sound, seconds):
    time = np.arange(round(seconds * RATE)) / RATE
    return (0.2 * np.sin(2 * np.pi * HERTZ[sound] * time)).astype("f4")


def save(path, text, **weights):
    graph = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> graph {text}')
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value, "f4"), name)
        for name, value in weights.items()
    )
    onnx.save(graph, path)


def write_stand_in(folder):
    waves = np.exp(2j * np.pi * np.outer(np.arange(HOP), [*HERTZ.values(), 0]) / RATE) * 2 / HOP
    waves[:, -1], rest = 0, np.eye(WIDTH)[-1]
    save(
        folder / "audio_encoder.onnx",
        f"""(float[N] samples) => (float[L, {WIDTH}] frames) <int64[2] shape = {{-1, {HOP}}}> {{
            rows = Reshape(samples, shape)  a = MatMul(rows, cosines)  b = MatMul(rows, sines)
            aa = Mul(a, a)  bb = Mul(b, b)  power = Sum(aa, bb, rest)  frames = Sqrt(power) }}""",
        cosines=waves.real,
        sines=waves.imag,
        rest=0.03**2 * rest,
    )
    words = {"[UNK]": 0} | {name.split()[0]: n for n, name in enumerate(HERTZ, 1)}
    tokenizer = Tokenizer(models.WordLevel(words, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.enable_truncation(100)
    tokenizer.save(str(folder / "tokenizer.json"))
    save(
        folder / "text_encoder.onnx",
        f"""(int64[T] token_ids) => (float[T, {WIDTH}] tokens) {{
            tokens = Gather(table, token_ids) }}""",
        table=np.eye(WIDTH, k=-1),
    )
    save(
        folder / "embed.onnx",
        f"""(float16[L, {WIDTH}] frames) => (float[L, {WIDTH}] embeddings, float[L, 16] states) {{
            wide = Cast<to = 1>(frames)  embeddings = LpNormalization(wide)
            states = MatMul(embeddings, widen) }}""",
        widen=np.eye(WIDTH, 16),
    )
    save(
        folder / "vectors.onnx",
        f"""(float[T, {WIDTH}] tokens) => (float[1, {WIDTH + 1}] vectors) <int64[1] axes = {{0}}> {{
            named = ReduceMax(tokens, axes)  vectors = Gemm(named, gain, bias) }}""",
        gain=12 * np.eye(WIDTH, WIDTH + 1),
        bias=-6 * np.eye(WIDTH + 1)[-1],
    )
    save(
        folder / "scores.onnx",
        f"""(float[L, 16] states, float[L, 1] alignment, float[T, {WIDTH}] tokens)
            => (float[L, 4] scores) {{ scores = Gemm(alignment, background, edges) }}""",
        background=[[0, 0, -1, 0]],
        edges=[-5, -5, 0, 0],
    )
    KnownSounds(np.eye(len(HERTZ), WIDTH), np.arange(len(HERTZ)), np.tile(rest, (9, 1))).write(
        folder
    )
    Manifest(
        encoders=EncoderPair(text={"source": "stand-in"}),
        frame_rate=RATE // HOP,
        audio_width=WIDTH,
        text_width=WIDTH,
        network=NetworkSettings(alignment_width=WIDTH, width=16),
        decoding=DecodingSettings(decoder="expected-iou"),
        calibration=(calibration := Calibration(recognition=(0, 1, 0))),
        example_calibration=calibration,
        sounds=tuple(HERTZ),
        export=Export(precision="float", audio_identity="stand-in"),
    ).write(folder)
    return folder
