"""The REPL's front ends for a person at a terminal: a plain one, and one with colour."""
