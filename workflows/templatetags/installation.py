"""What every page of the portal says of the whole installation."""

from django import template

from workflows.bus import pause

register = template.Library()
register.simple_tag(pause.current, name="current_pause")
