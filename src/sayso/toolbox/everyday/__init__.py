"""The clock, translation, weather and left-to-right arithmetic."""
