#!/bin/sh
# Finds where a command spends its time, and draws that as a page.
#
#   hot_spot.sh COMMAND [ARGUMENT]...
set -eu

tally record -o hot-spot -- "$@"
tally report --min 5 hot-spot
tally report --html hot-spot.html hot-spot
