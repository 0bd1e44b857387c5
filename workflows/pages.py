"""The names that the URLs use."""

from workflows.web.sign_in import SignInForm as SignIn
from workflows.web.sign_in import home

__all__ = ["SignIn", "home"]
