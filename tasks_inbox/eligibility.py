"""Who may see and work a task."""

from django.db.models import Q

from workflows.models import Member


def eligible(member: Member) -> Q:
    return Q(effective_roles=[]) | Q(effective_roles__overlap=member.roles)
