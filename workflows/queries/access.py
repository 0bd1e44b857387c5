"""The filters of members, tokens and the audit log."""

from django.db.models import Q, QuerySet
from django_filters import rest_framework as filters

from workflows.db import database
from workflows.models import Access, Token
from workflows.queries.filters import TimeFilter, UsernameFilter


class MemberFilter(filters.FilterSet):  # type: ignore[misc]
    access = filters.ChoiceFilter(choices=Access.choices)
    active = filters.BooleanFilter()
    role = filters.CharFilter(method=lambda rows, _, role: rows.filter(roles__contains=[role]))


class TokenFilter(filters.FilterSet):  # type: ignore[misc]
    username = UsernameFilter("member__user__username")
    status = filters.ChoiceFilter(
        choices=[(status, status) for status in ("valid", "expired", "suspended")],
        method="_in_status",
        help_text="A token is `suspended` while its member is deactivated.",
    )

    def _in_status(self, tokens: QuerySet[Token], name: str, status: str) -> QuerySet[Token]:
        expired = Q(expires_at__lte=database.now())
        return tokens.filter(expired if status == "expired" else ~expired & Q(member__active=status == "valid"))


class AuditFilter(filters.FilterSet):  # type: ignore[misc]
    actor = UsernameFilter()
    action = filters.CharFilter()
    target = filters.CharFilter(help_text="A kind and an id, like `member ada`.")
    since = TimeFilter("at", "gte", label="Time")
    until = TimeFilter("at", "lt")
    address = filters.CharFilter()
    token = filters.UUIDFilter(help_text="A token's id.")
