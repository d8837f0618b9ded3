"""Devices and key maps, with which a person drives the arm."""
