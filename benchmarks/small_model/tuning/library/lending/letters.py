"""The letters that members are sent."""

from lending.library import format_cents


def reminder(member, book, loan):
    return f"Dear {member.name},\n\n{book.title} was due on {loan.due:%d %B}. Please bring it back."


def balance(member):
    return f"Dear {member.name},\n\nYou owe {format_cents(member.owed_cents)} in fines."
