#!/bin/sh
# Sizes an amplifier with ngspice. The deck with the best values is kept in the folder that is printed.
cd "$(dirname "$0")" || exit
exec skerry minimize --command 'ngspice -b amplifier.cir' --variables amplifier.toml \
    --workers 2 --max-evals 300 --seed 1 "$@"
