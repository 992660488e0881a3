import pytest

import siamfda
from siamfda.errors import NotInstalledError


def load(plan=None, max_batch=1, **options):
    try:
        return siamfda.Model(plan, max_batch=max_batch, **{"backend": "cudnn", "device": "cuda"} | options)
    except NotInstalledError as error:
        pytest.skip(str(error))
