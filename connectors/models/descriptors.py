"""The registry, as the last `migrate` found it."""

from django.db import models

from workflows.models.base import DataField, Now, one_of

STATUSES = ("draft", "active", "deprecated", "retired")


class ConnectorDescriptor(models.Model):
    """It describes installed code, so it belongs to no tenant."""

    connector = models.CharField(max_length=64)
    version = models.PositiveIntegerField()
    provider = models.TextField()
    capabilities = models.JSONField()
    adapter = models.TextField()  # the module
    release = models.TextField()  # the package that has it, and that package's version
    retry_profile = models.JSONField()
    rate_limit_profile = models.JSONField()
    webhook_scheme = models.TextField(null=True)
    configuration_form = DataField()
    certification = DataField(null=True)
    status = models.CharField(max_length=16, choices=[(status, status.capitalize()) for status in STATUSES])
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name = "connector"
        constraints = [
            models.UniqueConstraint(name="descriptor_version", fields=["connector", "version"]),
            one_of("descriptor_status", "status", STATUSES),
        ]

    def __str__(self) -> str:
        return self.provider
