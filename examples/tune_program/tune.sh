#!/bin/sh
# Tunes servo.py on two workers. Press Ctrl-C at any time, and run this again to carry on.
here=$(dirname "$0")
exec skerry minimize \
    --command "python3 -S '$here/servo.py' --gain={gain} --damping={damping} --window={window} --filter={filter}" \
    --variables "$here/servo.toml" \
    --workers 2 --max-evals 120 --seed 1 --checkpoint servo.ckpt "$@"
