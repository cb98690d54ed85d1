"""Convolutions and shared layers."""
