"""Connections."""

from django.db import models

from workflows.models.base import DataField, Now, TenantRow


class Connection(TenantRow):
    name = models.CharField(max_length=256)
    connector = models.CharField(max_length=64)
    config = DataField(default=dict)
    sealed_secrets = models.TextField()  # encrypted; only `connectors.secrets` reads it
    secret_names = models.JSONField(default=list)
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(name="connection_name", fields=["tenant", "name"])]

    def __str__(self) -> str:
        return self.name
