#!/bin/sh
# Fails if a command makes over 5% more page faults than it did when the baseline was saved. The first run saves it.
#
#   gate.sh BASELINE.json COMMAND [ARGUMENT]...
set -eu

baseline=$1
shift
tally stat -e page-faults --json -o current.json -- "$@"
if [ -e "$baseline" ]; then
  tally diff --fail-above 5 -e page-faults "$baseline" current.json
else
  mv current.json "$baseline"
fi
