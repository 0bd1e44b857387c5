"""Connections to outside services, and the tools that use them. Every request leaves through one guarded client."""
