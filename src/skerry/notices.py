"""The logger through which the library tells of resumed runs, progress, failures and trouble with files."""

import logging
import sys

logger = logging.getLogger("skerry")


class _StandardError(logging.Handler):
    """Prints a message unless the program has set up a handler of its own that receives it."""

    def emit(self, record: logging.LogRecord) -> None:
        is_handled = logger.handlers != [self] or (logger.propagate and logging.root.handlers)
        if is_handled or sys.stderr is None:
            return
        try:
            print(f"skerry: {record.getMessage()}", file=sys.stderr, flush=True)
        except OSError:  # A full disk or a closed pipe must not end the run.
            self.handleError(record)


logger.addHandler(_StandardError())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)
