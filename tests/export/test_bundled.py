"""The bundled model."""

import siamfda
from siamfda.backends.verify import run_crops
from siamfda.plan import read_plan
from siamfda_export.checkpoint import BUNDLED_WEIGHTS, load_network
from siamfda_export.planning import run_network, sample_crops
from tests.helpers import assert_maps


def test_the_bundled_plan_holds_the_bundled_weights():
    network, plan = load_network(BUNDLED_WEIGHTS), read_plan()
    crops = sample_crops(plan.geometry, 3)
    assert (plan.geometry, plan.settings) == (network.config.geometry, network.config.settings)
    with siamfda.Model(device="cpu", precision="fp32") as model:
        assert_maps(run_crops(model.backend, *crops), run_network(network, *crops))
