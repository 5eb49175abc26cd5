"""Rooms, guests and bills for a small hotel."""
