"""The access level that a page needs beyond the portal's own."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from workflows.admin.site import member_of
from workflows.models import Access, Member


def require(request: HttpRequest, access: Access) -> Member:
    if not member_of(request).may(access):
        raise PermissionDenied(f"This needs the access level `{access}`.")
    return member_of(request)
