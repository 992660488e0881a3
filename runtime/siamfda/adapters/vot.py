"""For the VOT toolkit, over TraX: `python -m siamfda.adapters.vot [--engine PLAN]`."""

import argparse
import sys
from pathlib import Path

import numpy as np
import trax

from siamfda.cli.parser import Parser, parsed_model_options, parsed_tracker_options
from siamfda.labels.entries import region_box
from siamfda.video.folders import read_image


def serve(options: argparse.Namespace) -> None:
    tracker = parsed_tracker_options(options).tracker(parsed_model_options(options).load())
    with trax.Server(
        [trax.Region.RECTANGLE, trax.Region.POLYGON], [trax.Image.PATH], tracker_name="SiamFDA"
    ) as server:
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            frame = read_image(Path(request.image["color"].path()))
            if request.type == trax.TraxStatus.INITIALIZE:
                region, _ = request.objects[0]
                values = list(region) if region.type == trax.Region.POLYGON else region.bounds()
                result = tracker.add("target", frame, region_box(np.ravel(values).tolist()) or ())
            else:
                result = tracker.update(frame)["target"]
            server.status([(trax.Rectangle.create(*result.box), {"confidence": result.score})])


if __name__ == "__main__":
    parser = Parser("siamfda.adapters.vot", description="Serve the tracker to the VOT toolkit.")
    parser.add_model_options()
    parser.add_rule_options()
    sys.exit(parser.run(serve, None))
