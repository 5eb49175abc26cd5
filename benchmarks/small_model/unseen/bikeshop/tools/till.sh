#!/bin/sh
cash=217
card=646
echo "Takings: $((cash + card)) euros"
