"""Brings the stored inbound deliveries in line with new ones."""

from django.db import migrations

from connectors.webhooks import periods

# As `Delivery.identify` makes it, so that a repeat of a stored event is still a duplicate.
EXTEND_KEYS = """
    UPDATE connectors_delivery AS d
    SET dedup_key = dedup_key || ':' || encode(sha256(convert_to(payload_hash || event_type, 'UTF8')), 'hex')
    WHERE direction = 'inbound' AND connector = 'hmac' AND dedup_key IS NOT NULL AND NOT EXISTS (
        SELECT FROM connectors_connection AS c
        WHERE c.tenant_id = d.tenant_id AND c.name = d.connection AND c.config ->> 'id_header' IS NOT NULL)
"""
# A delivery was settled just before it sent its signal, and one trigger's deliveries take turns.
LINK_SIGNALS = """
    UPDATE connectors_delivery SET signal_id = sent.signal FROM (
        SELECT DISTINCT ON (d.id) d.id, s.id AS signal
        FROM connectors_delivery AS d JOIN workflows_signal AS s
            ON s.tenant_id = d.tenant_id AND s.name = d.receipt ->> 'signal' AND s.key = d.receipt ->> 'key'
        WHERE d.status = 'processed' AND d.run_id IS NULL AND s.sent_by IS NULL
            AND s.created_at BETWEEN d.settled_at AND d.settled_at + interval '1 minute'
        ORDER BY d.id, s.created_at, s.id
    ) AS sent WHERE connectors_delivery.id = sent.id
"""
EXTEND_SIGNALS = """
    UPDATE workflows_signal SET expires_at = greatest(expires_at, created_at + %s)
    WHERE run_id IS NULL AND expires_at > stepwell_now() AND id IN (SELECT signal_id FROM connectors_delivery)
"""


class Migration(migrations.Migration):
    dependencies = [("connectors", "0003_held_and_erased_deliveries"), ("workflows", "0002_tables")]

    operations = [migrations.RunSQL([EXTEND_KEYS, LINK_SIGNALS, (EXTEND_SIGNALS, [periods.USUAL])])]
