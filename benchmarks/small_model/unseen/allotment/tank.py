"""Prints how much water is left in the rain tank."""

WIDTH_CM, LENGTH_CM, LEVEL_CM = 120, 85, 65

print(f"{WIDTH_CM * LENGTH_CM * LEVEL_CM // 1000} litres left")
