"""The real settings, with a data folder for each test process. Processes that a test starts inherit them."""

import gc
import os

gc.set_threshold(50_000)  # as the `stepwell` command does
for name in ("DATABASE_URL", "STEPWELL_MODULES", "STEPWELL_PUBLIC_URL", "STEPWELL_ADMIN_PASSWORD"):
    os.environ.pop(name, None)
os.environ |= {
    "STEPWELL_DATA_DIR": f"/tmp/stepwell-test-{os.getpid()}",
    "STEPWELL_SECRET_KEY": "only-for-tests",
    "STEPWELL_ADMIN_TOKEN": "superuser-token",
    "STEPWELL_ALLOWED_NETWORKS": "127.0.0.1/32",
    "STEPWELL_RESCAN_SECONDS": "0",  # so that no test passes only because the backstop found its work
}

from config.settings import *  # noqa: E402, F403

STEPWELL_MODULES = ["tests.support.tools"]
WHITENOISE_AUTOREFRESH = True  # or each new test client would index every static file
PASSWORD_HASHERS = ["tests.support.hashers.Quick"]
