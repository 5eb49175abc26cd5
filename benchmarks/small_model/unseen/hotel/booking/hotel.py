"""Rooms, guests, and the bookings that join them.

Money is in whole cents. A night is named by the date of its evening.
"""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta

MAX_NIGHTS = 28
WEEKEND_PERCENT = 20
HIGH_SEASON_PERCENT = 30
HIGH_SEASON_MONTHS = (7, 8)
LONG_STAY_NIGHTS = 7
LONG_STAY_DISCOUNT_PERCENT = 10
CITY_TAX_CENTS = 250
FREE_CANCELLATION_DAYS = 14
EXTRAS = {"breakfast": 1400, "parking": 900, "laundry": 1200, "dog": 1500}


class BookingError(Exception):
    """Something that the hotel cannot do."""


@dataclass
class Room:
    number: int
    beds: int
    rate_cents: int
    closed: bool = False

    def floor(self):
        return self.number // 100


@dataclass
class Guest:
    number: int
    name: str
    email: str
    notes: list = field(default_factory=list)


@dataclass(frozen=True)
class Stay:
    arrival: date
    departure: date

    def __post_init__(self):
        if self.departure <= self.arrival:
            raise BookingError("A stay lasts one night at least")
        if len(self) > MAX_NIGHTS:
            raise BookingError(f"A stay lasts {MAX_NIGHTS} nights at most")

    def __len__(self):
        return (self.departure - self.arrival).days

    def nights(self):
        return [self.arrival + timedelta(days=offset) for offset in range(len(self))]

    def overlaps(self, other):
        # One guest may arrive on the day that another leaves.
        return self.arrival < other.departure and other.arrival < self.departure


@dataclass
class Booking:
    reference: str
    guest: int
    room: int
    stay: Stay
    people: int
    status: str = "booked"
    paid_cents: int = 0
    extras: list = field(default_factory=list)

    def is_active(self):
        return self.status in ("booked", "checked in")


def format_cents(cents):
    sign = "-" if cents < 0 else ""
    return f"{sign}{abs(cents) // 100}.{abs(cents) % 100:02d}"


def percent_of(cents, percent):
    """Rounded to the nearest cent, with a half going up."""
    return (cents * percent + 50) // 100


def is_weekend(night):
    return night.weekday() >= 5


def night_price(room, night):
    """The room's rate, with the surcharges for that night."""
    surcharge = 0
    if is_weekend(night):
        surcharge += WEEKEND_PERCENT
    if night.month in HIGH_SEASON_MONTHS:
        surcharge += HIGH_SEASON_PERCENT
    return room.rate_cents + percent_of(room.rate_cents, surcharge)


def stay_price(room, stay):
    price = sum(night_price(room, night) for night in stay.nights())
    if len(stay) >= LONG_STAY_NIGHTS:
        price -= percent_of(price, LONG_STAY_DISCOUNT_PERCENT)
    return price


class Hotel:
    def __init__(self, name):
        self.name = name
        self.rooms = {}
        self.guests = {}
        self.bookings = {}

    # Rooms

    def add_room(self, room):
        if room.number in self.rooms:
            raise BookingError(f"There is a room {room.number} already")
        if room.beds < 1 or room.rate_cents <= 0:
            raise BookingError("A room needs a bed and a rate")
        self.rooms[room.number] = room

    def room(self, number):
        try:
            return self.rooms[number]
        except KeyError:
            raise BookingError(f"There is no room {number}") from None

    def is_free(self, number, stay, ignoring=None):
        for booking in self.bookings.values():
            if booking is ignoring or not booking.is_active():
                continue
            if booking.room == number and booking.stay.overlaps(stay):
                return False
        return True

    def free_rooms(self, stay, guests):
        """The rooms that could be booked, the cheapest first."""
        found = []
        for room in self.rooms.values():
            if room.closed or room.beds <= guests:
                continue
            if self.is_free(room.number, stay):
                found.append(room)
        return sorted(found, key=lambda room: room.rate_cents)

    # Guests

    def register(self, name, email):
        """Someone who has been here before keeps their number."""
        email = email.strip().lower()
        if "@" not in email:
            raise BookingError(f"{email} is not an email address")
        for guest in self.guests.values():
            if guest.email == email:
                return guest
        number = max(self.guests, default=0) + 1
        self.guests[number] = Guest(number, name.strip(), email)
        return self.guests[number]

    def guest(self, number):
        try:
            return self.guests[number]
        except KeyError:
            raise BookingError(f"No guest has the number {number}") from None

    # Bookings

    def booking(self, reference):
        try:
            return self.bookings[reference.upper()]
        except KeyError:
            raise BookingError(f"There is no booking {reference}") from None

    def book(self, guest, number, stay, people, today):
        room = self.room(number)
        if stay.arrival < today:
            raise BookingError("The arrival is in the past")
        if people > room.beds:
            raise BookingError(f"Room {number} sleeps only {room.beds}")
        if room.closed or not self.is_free(number, stay):
            raise BookingError(f"Room {number} is not free then")
        reference = f"B{len(self.bookings) + 1:05d}"
        booking = Booking(reference, self.guest(guest).number, number, stay, people)
        self.bookings[reference] = booking
        return booking

    def move(self, reference, stay):
        booking = self.booking(reference)
        if booking.status != "booked":
            raise BookingError(f"{reference} is {booking.status}")
        if not self.is_free(booking.room, stay, ignoring=booking):
            raise BookingError(f"Room {booking.room} is not free then")
        booking.stay = stay

    def cancel(self, reference, today):
        """Give what is paid back. A late cancellation costs the first night."""
        booking = self.booking(reference)
        if booking.status != "booked":
            raise BookingError(f"{reference} is {booking.status}")
        fee = 0
        if (booking.stay.arrival - today).days < FREE_CANCELLATION_DAYS:
            fee = night_price(self.room(booking.room), booking.stay.arrival)
        refund = max(0, booking.paid_cents - fee)
        booking.paid_cents -= refund
        booking.status = "cancelled"
        return refund

    def check_in(self, reference, today):
        booking = self.booking(reference)
        if booking.status != "booked" or today not in booking.stay.nights():
            raise BookingError(f"{reference} is not expected today")
        booking.status = "checked in"

    def check_out(self, reference):
        booking = self.booking(reference)
        if booking.status != "checked in":
            raise BookingError(f"{reference} has not checked in")
        if self.balance(reference) > 0:
            raise BookingError(f"{format_cents(self.balance(reference))} is still to pay")
        booking.status = "checked out"

    # Bills

    def add_extra(self, reference, extra, count=1):
        if extra not in EXTRAS:
            raise BookingError(f"We offer {', '.join(sorted(EXTRAS))}, but no {extra}")
        self.booking(reference).extras += [extra] * count

    def charges(self, reference):
        booking = self.booking(reference)
        charges = [(f"Room {booking.room}", stay_price(self.room(booking.room), booking.stay))]
        for extra in sorted(set(booking.extras)):
            count = booking.extras.count(extra)
            charges.append((f"{count} x {extra}", count * EXTRAS[extra]))
        charges.append(("City tax", CITY_TAX_CENTS * booking.people * len(booking.stay)))
        return charges

    def balance(self, reference):
        total = sum(cents for _, cents in self.charges(reference))
        return total - self.booking(reference).paid_cents

    def pay(self, reference, cents):
        if not 0 < cents <= self.balance(reference):
            raise BookingError("A payment is more than nothing, and no more than the balance")
        self.booking(reference).paid_cents += cents

    def invoice(self, reference):
        booking = self.booking(reference)
        lines = [self.name, f"{booking.reference}: {self.guest(booking.guest).name}"]
        for what, cents in self.charges(reference):
            lines.append(f"  {what:<24}{format_cents(cents):>10}")
        lines.append(f"  {'To pay':<24}{format_cents(self.balance(reference)):>10}")
        return "\n".join(lines)

    # Reports

    def upcoming(self, today):
        """The bookings that arrive soon, the earliest first."""
        last = today + timedelta(days=7)
        waiting = [each for each in self.bookings.values() if each.status == "booked"]
        soon = [each for each in waiting if today <= each.stay.arrival <= last]
        return sorted(soon, key=lambda each: each.stay.arrival)

    def occupancy(self, night):
        """The share of the open rooms that are taken, from 0 to 1."""
        rooms = [room for room in self.rooms.values() if not room.closed]
        stay = Stay(night, night + timedelta(days=1))
        taken = sum(1 for room in rooms if not self.is_free(room.number, stay))
        return taken / len(rooms) if rooms else 0.0

    def cleaning_list(self, today):
        floors = defaultdict(list)
        for booking in self.bookings.values():
            if booking.status != "cancelled" and booking.stay.departure == today:
                floors[self.room(booking.room).floor()].append(booking.room)
        return {floor: sorted(rooms) for floor, rooms in sorted(floors.items())}

    # Import and export

    def export_rooms(self):
        rooms = [asdict(self.rooms[number]) for number in sorted(self.rooms)]
        return json.dumps(rooms, indent=2)

    def import_rooms(self, text):
        """Add every good entry, and give the complaints about the others."""
        problems = []
        for position, entry in enumerate(json.loads(text), start=1):
            try:
                self.add_room(Room(**entry))
            except (TypeError, BookingError) as error:
                problems.append(f"Entry {position}: {error}")
        return problems
