"""Prints the electricity meter's reading."""

PULSES = 12079
print(f"Reading: {PULSES * 4} kWh")
