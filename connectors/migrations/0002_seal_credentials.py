"""Trims the stored secrets, and seals the credentials among each connection's headers."""

from typing import Any

from django.db import migrations

from connectors import credential_headers, secrets
from workflows.errors import Refused


def seal(apps: Any, _: Any) -> None:
    for row in apps.get_model("connectors", "Connection")._base_manager.iterator():
        try:
            stored = secrets.unseal(row.sealed_secrets)
        except Refused:  # sealed with a key that is lost, which must not stop the other connections' upgrade
            continue
        row.config, headers = credential_headers.split(row.config)
        kept = {name: secrets.trimmed(value) or value for name, value in stored.items()} | headers
        if kept != stored:
            row.sealed_secrets, row.secret_names = secrets.seal(kept), sorted(kept)
            row.save(update_fields=["config", "sealed_secrets", "secret_names"])


class Migration(migrations.Migration):
    dependencies = [("connectors", "0001_initial")]

    operations = [migrations.RunPython(seal)]
