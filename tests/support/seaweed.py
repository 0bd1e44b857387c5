"""An S3 server of the tests' own: SeaweedFS, on loopback."""

import contextlib
import json
import os
import shutil
import subprocess

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.processes import free_port
from tests.support.waiting import eventually

BUCKET = "stepwell"
_KEY, _SECRET = "stepwell", "only-for-tests"


class Bucket:
    def __init__(self, url):
        self.variables = {
            "STEPWELL_S3_BUCKET": f"{BUCKET}/cases",
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        once = Config(retries={"total_max_attempts": 1})
        self.client = boto3.Session(_KEY, _SECRET, region_name="us-east-1").client("s3", endpoint_url=url, config=once)

    def keys(self, tenant):
        found = self.client.list_objects_v2(Bucket=BUCKET, Prefix=f"cases/{tenant}/")
        return {each["Key"].rpartition("/")[2] for each in found.get("Contents", ())}

    def lose(self, tenant, file):
        self.client.delete_object(Bucket=BUCKET, Key=f"cases/{tenant}/{file}")

    def _is_ready(self):
        with contextlib.suppress(BotoCoreError, ClientError):
            with contextlib.suppress(self.client.exceptions.BucketAlreadyOwnedByYou):
                self.client.create_bucket(Bucket=BUCKET)
            return self.client.put_object(Bucket=BUCKET, Key="ready", Body=b"x" * 2_000)


@contextlib.contextmanager
def serving(folder):
    weed = shutil.which("weed")
    assert weed, "Put SeaweedFS's `weed` on PATH. `.ci/run` shows how."
    identity = {"name": _KEY, "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3": "true", "s3.config": folder / "s3.json"}
    options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 512, "volume.max": 20, "s3.port.iceberg": 0}
    options |= {"master.raftHashicorp": "true", "master.electionTimeout": "500ms", "volume.minFreeSpace": "100MiB"}
    command = [weed, "server", *(f"-{name}={value}" for name, value in (options | ports).items())]
    with (log := folder / "output").open("w") as output:
        server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, env={"HOME": os.fspath(folder)})
        try:
            bucket = Bucket(f"http://127.0.0.1:{ports['s3.port']}")
            eventually(lambda: server.poll() is not None or bucket._is_ready(), 90)
            assert server.poll() is None, log.read_text()
            yield bucket
        finally:
            server.kill()
            server.wait()
