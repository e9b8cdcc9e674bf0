"""Scores that are slow to get, kept in a file so that each is worked out once."""

import json


class StoredScores:
    """One line of JSON for each score. With no path, nothing is kept."""

    def __init__(self, path):
        self.path = path
        lines = path.read_text().splitlines() if path and path.exists() else []
        self.known = {json.dumps(key): score for *key, score in map(json.loads, lines)}

    def get(self, key, compute):
        if json.dumps(key) not in self.known:
            score = self.known[json.dumps(key)] = compute()
            if self.path:
                with self.path.open("a") as file:
                    print(json.dumps([*key, score]), file=file)
        return self.known[json.dumps(key)]
