#!/bin/sh
# Gives the next support ticket's number.
echo "Ticket number: $((7839 * 9))"
