"""Tests of what skerry promises, for a strategy or a space of your own. They need pytest.

Subclass `MinimizePromises` or `ParetoPromises` in a test file, and replace the fixture `method`, the fixture
`space`, or both.
"""

import pytest

pytest.register_assert_rewrite("skerry.testing.promises")

from skerry.testing.promises import MinimizePromises, ParetoPromises  # noqa: E402

__all__ = ["MinimizePromises", "ParetoPromises"]
