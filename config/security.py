"""The settings that decide who gets in: hosts, cookies, sign-in and the middleware."""

from urllib.parse import urlsplit

from config import environment

_public = urlsplit(environment.public_url())
ALLOWED_HOSTS = [str(_public.hostname), "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [environment.public_url()]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "stepwell_session", "stepwell_csrf"
LOGIN_URL, LOGIN_REDIRECT_URL, LOGOUT_REDIRECT_URL = "login", "home", "login"

MIDDLEWARE = [
    "workflows.api.middleware.Probes",
    "workflows.web.policy.ContentSecurityPolicy",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "workflows.api.middleware.Addresses",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
