"""The connectors that come with Stepwell. Each module defines `CONNECTOR`, and is found by being here."""
