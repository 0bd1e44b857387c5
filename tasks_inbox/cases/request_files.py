"""A requester may read the files that their request was started with, also if a service uploaded them."""

from django.db.models import QuerySet

from tasks_inbox.cases import requests
from workflows.language import files
from workflows.models import FileLink, Member


def in_own_request(member: Member, links: QuerySet[FileLink]) -> bool:
    inputs = requests.of(member).filter(run__in=links.values("run")).values_list("run__snapshot__input", flat=True)
    sent = [value["file"] for _, value in files.within(list(inputs))]
    return bool(sent) and links.filter(file__in=sent).exists()
