import hmac

import pytest

from tests.connectors.webhooks.helpers import WHSEC
from tests.connectors.webhooks.test_schemes import SENDERS, hook_for


@pytest.mark.parametrize("connector", SENDERS)
def test_only_the_constant_time_comparison_decides_whether_a_signature_fits(api, clock, monkeypatch, connector):
    hook, body = hook_for(api, connector), b'{"events": []}'
    headers = SENDERS[connector][0](body, WHSEC, int(clock.now().timestamp()))
    assert hook.post(body, headers).status_code in (200, 202)
    monkeypatch.setattr(hmac, "compare_digest", lambda ours, theirs: False)
    assert hook.post(body, headers).status_code == 401
