"""Replaces `{% csrf_token %}` in every template, to add the key that makes a form act only once."""

import secrets

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from workflows.web import once

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    key = format_html(
        '<input type="hidden" name="{}" value="{}" autocomplete="off">', once.FIELD, secrets.token_hex(16)
    )
    return CsrfTokenNode().render(context) + key
