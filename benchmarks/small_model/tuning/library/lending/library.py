"""The catalogue, the members, and the loans between them.

Money is in whole cents. Every method that depends on the date takes it as an argument.
"""

import csv
import io
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import date, timedelta

LOAN_DAYS = 21
RENEWAL_DAYS = 14
MAX_RENEWALS = 2
MAX_LOANS = 5
MAX_LOANS_FOR_CHILDREN = 3
FINE_CENTS_A_DAY = 25
MAX_FINE_CENTS = 1000
BLOCKED_FROM_CENTS = 1500
ADULT_AGE = 16
CATALOGUE_COLUMNS = ("isbn", "title", "author", "year", "copies")


class LendingError(Exception):
    """Something that the rules of the library do not allow."""


@dataclass
class Book:
    isbn: str
    title: str
    author: str
    year: int
    copies: int = 1
    tags: set = field(default_factory=set)

    def label(self):
        return f"{self.title} ({self.author}, {self.year})"


@dataclass
class Member:
    number: int
    name: str
    born: date
    email: str = ""
    owed_cents: int = 0

    def age(self, today):
        had_birthday = (today.month, today.day) >= (self.born.month, self.born.day)
        return today.year - self.born.year - (0 if had_birthday else 1)

    def loan_limit(self, today):
        if self.age(today) < ADULT_AGE:
            return MAX_LOANS_FOR_CHILDREN
        return MAX_LOANS


@dataclass
class Loan:
    isbn: str
    member: int
    start: date
    due: date
    renewals: int = 0

    def days_late(self, today):
        return (today - self.due).days

    def is_overdue(self, today):
        return today > self.due


def clean_isbn(text):
    """Drop hyphens and spaces, and verify the check digit."""
    digits = text.replace("-", "").replace(" ", "")
    if len(digits) != 13 or not digits.isdigit():
        raise LendingError(f"{text} is not 13 digits long")
    weighted = sum(int(digit) * (3 if i % 2 else 1) for i, digit in enumerate(digits))
    if weighted % 10:
        raise LendingError(f"{text} has a wrong check digit")
    return digits


def format_cents(cents):
    return f"{cents // 100}.{cents % 100:02d}"


def next_open_day(day):
    """The library is shut on Sundays and Mondays."""
    while day.weekday() in (6, 0):
        day += timedelta(days=1)
    return day


def fine_for(loan, today):
    """What a member pays for returning the book today."""
    return min(loan.days_late(today) * FINE_CENTS_A_DAY, MAX_FINE_CENTS)


class Library:
    def __init__(self):
        self.books = {}
        self.members = {}
        self.loans = []
        self.history = []
        self.holds = {}

    # The catalogue

    def add_book(self, book):
        """A book that is known already gains the copies."""
        book.isbn = clean_isbn(book.isbn)
        if book.isbn in self.books:
            self.books[book.isbn].copies += book.copies
        else:
            self.books[book.isbn] = book
        return self.books[book.isbn]

    def book(self, isbn):
        try:
            return self.books[isbn]
        except KeyError:
            raise LendingError(f"No book has the ISBN {isbn}") from None

    def withdraw_copy(self, isbn):
        book = self.book(isbn)
        if self.available(isbn) == 0:
            raise LendingError(f"Every copy of {book.title} is on loan")
        book.copies -= 1
        if book.copies == 0:
            self.holds.pop(isbn, None)

    def available(self, isbn):
        on_loan = sum(1 for loan in self.loans if loan.isbn == isbn)
        return self.book(isbn).copies - on_loan

    def search(self, query):
        """The books whose title or author holds the query, by title."""
        query = query.strip()
        if not query:
            return []
        found = []
        for book in self.books.values():
            if query in book.title or query in book.author:
                found.append(book)
        return sorted(found, key=lambda book: book.title)

    def tagged(self, tag):
        found = [book for book in self.books.values() if tag in book.tags]
        return sorted(found, key=lambda book: book.title)

    # Members

    def enrol(self, name, born, email=""):
        if not name.strip():
            raise LendingError("A member needs a name")
        number = max(self.members, default=0) + 1
        self.members[number] = Member(number, name.strip(), born, email.strip().lower())
        return self.members[number]

    def member(self, number):
        try:
            return self.members[number]
        except KeyError:
            raise LendingError(f"No member has the number {number}") from None

    def leave(self, number):
        member = self.member(number)
        if self.loans_of(number):
            raise LendingError(f"{member.name} still has books")
        if member.owed_cents > 0:
            raise LendingError(f"{member.name} owes {format_cents(member.owed_cents)}")
        for queue in self.holds.values():
            if number in queue:
                queue.remove(number)
        del self.members[number]

    def pay(self, number, cents):
        """Take a payment, and give the change."""
        if cents <= 0:
            raise LendingError("A payment must be more than nothing")
        member = self.member(number)
        taken = min(cents, member.owed_cents)
        member.owed_cents -= taken
        return cents - taken

    # Loans

    def loans_of(self, number):
        return [loan for loan in self.loans if loan.member == number]

    def _loan(self, isbn, number):
        for loan in self.loans_of(number):
            if loan.isbn == isbn:
                return loan
        raise LendingError(f"Member {number} has not borrowed {isbn}")

    def lend(self, isbn, number, today):
        book, member = self.book(isbn), self.member(number)
        if member.owed_cents >= BLOCKED_FROM_CENTS:
            raise LendingError(f"{member.name} must pay their fines first")
        if len(self.loans_of(number)) >= member.loan_limit(today):
            raise LendingError(f"{member.name} has too many books")
        # Those who wait are served first, in their order.
        queue = self.holds.get(isbn, deque())
        ahead = queue.index(number) if number in queue else len(queue)
        if self.available(isbn) <= ahead:
            raise LendingError(f"No copy of {book.title} is free")
        if number in queue:
            queue.remove(number)
        loan = Loan(isbn, number, today, next_open_day(today + timedelta(days=LOAN_DAYS)))
        self.loans.append(loan)
        return loan

    def renew(self, isbn, number, today):
        loan = self._loan(isbn, number)
        if loan.is_overdue(today):
            raise LendingError("An overdue book cannot be renewed")
        if loan.renewals >= MAX_RENEWALS:
            raise LendingError("It has been renewed too often")
        if self.holds.get(isbn):
            raise LendingError("Someone is waiting for it")
        loan.renewals += 1
        loan.due = next_open_day(loan.due + timedelta(days=RENEWAL_DAYS))
        return loan

    def take_back(self, isbn, number, today):
        """End a loan, and give what it cost."""
        loan = self._loan(isbn, number)
        fine = fine_for(loan, today)
        self.member(number).owed_cents += fine
        self.loans.remove(loan)
        self.history.append(loan)
        return fine

    # Holds

    def place_hold(self, isbn, number):
        """Join the queue for a book, and give the place in it."""
        book, member = self.book(isbn), self.member(number)
        queue = self.holds.setdefault(isbn, deque())
        if number in queue:
            raise LendingError(f"{member.name} is waiting for {book.title} already")
        queue.append(number)
        return len(queue)

    def cancel_hold(self, isbn, number):
        queue = self.holds.get(isbn, deque())
        if number not in queue:
            raise LendingError(f"Member {number} is not waiting for {isbn}")
        queue.remove(number)

    def ready_for_pickup(self):
        ready = []
        for isbn, queue in self.holds.items():
            for number in list(queue)[: self.available(isbn)]:
                ready.append((self.member(number), self.book(isbn)))
        return ready

    # Reports

    def overdue(self, today):
        late = [loan for loan in self.loans if loan.is_overdue(today)]
        return sorted(late, key=lambda loan: loan.due)

    def most_borrowed(self):
        """Pairs of a book and its number of loans, the most popular first."""
        counts = Counter(loan.isbn for loan in self.history + self.loans)
        return [(self.book(isbn), count) for isbn, count in counts.most_common(5)]

    def never_borrowed(self):
        borrowed = {loan.isbn for loan in self.history + self.loans}
        return [book for isbn, book in self.books.items() if isbn not in borrowed]

    def statement(self, number, today):
        member = self.member(number)
        lines = [f"{member.name} (member {member.number})"]
        for loan in self.loans_of(number):
            note = " OVERDUE" if loan.is_overdue(today) else ""
            lines.append(f"  {self.book(loan.isbn).label()}, due {loan.due}{note}")
        lines.append(f"Owed: {format_cents(member.owed_cents)}")
        return "\n".join(lines)

    # Import and export

    def export_catalogue(self):
        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\n")
        writer.writerow(CATALOGUE_COLUMNS)
        for book in sorted(self.books.values(), key=lambda book: book.isbn):
            writer.writerow([getattr(book, column) for column in CATALOGUE_COLUMNS])
        return output.getvalue()

    def import_catalogue(self, text):
        """Add every good row, and give the complaints about the others."""
        problems = []
        for line, row in enumerate(csv.DictReader(io.StringIO(text)), start=2):
            try:
                year, copies = int(row["year"]), int(row["copies"])
                self.add_book(Book(row["isbn"], row["title"], row["author"], year, copies))
            except (KeyError, ValueError, LendingError) as error:
                problems.append(f"Line {line}: {error}")
        return problems
