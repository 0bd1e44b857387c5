import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from workflows.models import Pause
from workflows.runtime import pausing

pytestmark = pytest.mark.browser


def test_a_superuser_sees_that_everything_is_paused_and_resumes_it(api, site, visit, shot, request):
    request.addfinalizer(Pause.objects.all().delete)
    root = api.member("root", access="admin")
    User.objects.filter(username=root.name).update(is_superuser=True)
    pausing.pause(api.tenant, None, "Restored from a backup of 2030-01-01 09:00:00 UTC.")
    page = visit(f"{site.url}/admin/workflows/run/", root.name)
    banner = page.get_by_role("alert").filter(has_text="Everything is paused")
    expect(banner).to_contain_text("Restored from a backup")
    shot(page, "paused")
    banner.get_by_role("link", name="Resume").click()
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.get_by_label("Reason").fill("All is checked.")
    shot(page, "resume")
    page.get_by_role("button", name="Resume everything").click()
    expect(page.get_by_text("Work goes on.")).to_be_visible()
    expect(banner).to_have_count(0)
