import re
from dataclasses import replace

import numpy as np
import pytest

from bioskel.recognition.batches import TrainingBatches
from bioskel.recognition.model import compile_network, make_encoder, make_networks
from bioskel.recognition.presets import PRESETS
from encoders.clip import COLUMN_COUNT
from kinematics import HEALTHY_LIMITS
from networks.training import Trainer, sgd
from tests.support import training_data

SMALL = {"fast": {"blocks": 1}, "paper": {"depth": 18, "streams": ("jea-xyz",)}}


@pytest.mark.parametrize(
    ("preset", "precision"), [("fast", "float32"), ("fast", "bfloat16"), ("paper", "float32")]
)
def test_training_lowers_for_cuda_and_tpu_and_float32_is_float32(preset, precision):
    settings = replace(PRESETS[preset], precision=precision, batch=2, **SMALL[preset])
    encode, texts = make_encoder(settings, HEALTHY_LIMITS, {}), []

    def lower(update, **options):
        def step(state, *rest):
            traced = compile_network(precision, update, **options).trace(state, *rest)
            texts.extend(traced.lower(lowering_platforms=(x,)).as_text() for x in ("cuda", "tpu"))
            return state, {}

        return step

    draw = TrainingBatches(training_data([np.zeros((1, 9, COLUMN_COUNT))] * 2), settings, 0, 1)
    model = make_networks(settings, encode, 3, 0, {})
    trainer = Trainer(model, sgd(9, 1, 0), lambda *x: encode.images(draw.draw(*x)), 0, 0, lower)
    trainer.run(range(2), next(draw.stream([range(2)], 2)))
    for text in texts:
        products = re.findall(r"stablehlo.(?:dot_general|convolution).*", text)
        assert products and all("HIGHEST" in x for x in products) == (precision == "float32")
