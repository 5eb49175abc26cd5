"""The messages that guests are sent."""

from booking.hotel import format_cents


def confirmation(guest, booking):
    return f"Dear {guest.name},\n\nRoom {booking.room} is yours from {booking.stay.arrival:%d %B}."


def refund(guest, cents):
    return f"Dear {guest.name},\n\nWe have paid back {format_cents(cents)}."
