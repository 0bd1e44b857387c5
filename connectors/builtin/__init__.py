"""The connectors that come with Stepwell. Each module defines `CONNECTOR`, and is listed in `connectors.discovery`."""
