"""The engine that both papers share."""
