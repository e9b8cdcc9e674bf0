"""JSON and JSON Lines, as a table with a row for each record."""

import bisect
import collections
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from skerry.errors import InputError
from skerry.tables.json_text import RepeatedKeyError, without_repeated_keys
from skerry.tables.table import InputTable, in_blocks

Record = dict[str, Any]

_NOT_SPACE = re.compile(r"\S")
_WHOLE_ITEM_RESULTS = ("choices", "taxonomy", "rating", "number")  # Label Studio's, as opposed to regions


def read_records(name: str, content: str) -> InputTable:
    values = list(_values(name, content))
    records = _records(values[0]) if len(values) == 1 else values
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} holds JSON, but no list of records such as [{{...}}, {{...}}]")
    try:
        is_label_studio = any(map(_is_label_studio_task, records))
        by_record = map(_annotation_rows, records) if is_label_studio else _rows(records)
        numbered = [(number, row) for number, rows in enumerate(by_record, 1) for row in rows]
    except RepeatedKeyError as error:  # A field "a.b" may meet the field "b" inside "a".
        raise InputError(f"{name}: {error}") from None
    header = list(dict.fromkeys(key for _, row in numbered for key in row))
    rows = [header, *([_cell(row.get(key)) for key in header] for _, row in numbered)]
    table = InputTable(name, in_blocks(rows), "record")
    numbers = [1, *(number for number, _ in numbered)]
    table.has_header, table.line_of = True, numbers.__getitem__
    return table


def _values(name: str, content: str) -> Iterator[Any]:
    """Yield the one value, or each line's. Decimals stay as they were written, as 345.10 may be a code."""
    decoder, place = json.JSONDecoder(parse_float=str, object_pairs_hook=without_repeated_keys), 0
    while (start := _NOT_SPACE.search(content, place)) is not None:
        try:
            value, place = decoder.raw_decode(content, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}: this is not valid JSON: {error.msg}") from None
        except RepeatedKeyError as error:
            line = _line_of_fault(decoder, content, start.start())
            raise InputError(f"{name}, line {line}: {error}; keep one, or give each its own key") from None
        except (RecursionError, ValueError):
            raise InputError(f"{name} holds JSON that is nested too deeply, or a number too long") from None
        yield value


def _line_of_fault(decoder: json.JSONDecoder, content: str, start: int) -> int:
    """Return the line that ends the first record with a repeated key, by bisecting the text that is read."""

    def is_at_fault(end: int) -> bool:
        try:
            decoder.raw_decode(content[start:end])
        except ValueError as error:
            return isinstance(error, RepeatedKeyError)
        return False

    line_ends = [*(match.start() for match in re.finditer("\n", content)), len(content)]
    return bisect.bisect_left(line_ends, True, key=is_at_fault) + 1


def _records(value: Any) -> list[Any]:
    """Return the records of a list, of a dictionary by ids, or of the one list in a dictionary."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else []
    if _is_label_studio_task(value):
        return [value]
    if value and all(isinstance(record, dict) for record in value.values()):
        return [{"id": key, **record} for key, record in value.items()]
    lists = [one for one in value.values() if _is_list_of_records(one)]
    return lists[0] if len(lists) == 1 else [value]


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)


def _rows(records: list[Record]) -> Iterator[Iterable[Record]]:
    """Yield each record's rows.

    The same list is unfolded in all of them, or some would lose their ratings.
    """
    flat = list(map(_flattened, records))
    lists = (key for fields in flat for key, value in fields.items() if _is_list_of_records(value))
    ranked = collections.Counter(lists).most_common(2)
    if not ranked or (len(ranked) > 1 and ranked[0][1] == ranked[1][1]):
        return ([fields] for fields in flat)
    return (_unfolded(fields, ranked[0][0]) for fields in flat)


def _unfolded(fields: Record, key: str) -> list[Record]:
    """Return a row for each record in the list under `key`, such as each annotation."""
    if not _is_list_of_records(fields.get(key)):
        return [fields]
    parts = map(_flattened, fields.pop(key))
    return [
        fields | {f"{key}.{name}" if name in fields else name: value for name, value in part.items()}
        for part in parts
    ]


def _flattened(record: Record, prefix: str = "") -> Record:
    """Return the record with each field inside another under a name such as "votes.joy"."""
    fields: list[tuple[str, object]] = []
    for key, value in record.items():
        fields += (
            _flattened(value, f"{prefix}{key}.").items()
            if isinstance(value, dict)
            else [(prefix + key, value)]
        )
    return without_repeated_keys(fields)


def _is_label_studio_task(record: Record) -> bool:
    annotations = record.get("annotations")
    if not (isinstance(record.get("data"), dict) and _is_list_of_records(annotations)):
        return False
    return any(isinstance(annotation.get("result"), list) for annotation in record["annotations"])


def _annotation_rows(task: Record) -> Iterator[Record]:
    """Yield a row for each annotation that was not cancelled, with the columns of Label Studio's own CSV."""
    for annotation in task["annotations"] if _is_label_studio_task(task) else ():
        if annotation.get("was_cancelled"):
            continue
        who = annotation.get("completed_by")
        row = {
            "id": task.get("id"),
            "annotator": who.get("email") or who.get("id") if isinstance(who, dict) else who,
        }
        answers: dict[str, list[Any]] = {}
        for result in annotation["result"] if isinstance(annotation.get("result"), list) else ():
            if isinstance(result, dict) and "from_name" in result:
                answers.setdefault(str(result["from_name"]), []).append(result.get("value"))
        row |= {name: _answer(values) for name, values in answers.items()}
        yield row | {f"data.{key}" if key in row else key: value for key, value in task["data"].items()}


def _answer(values: list[Any]) -> Any:
    """Unwrap a choice about the whole item. Regions stay as they are, and cannot be read as labels."""
    value = values[0]
    if (
        len(values) == 1
        and isinstance(value, dict)
        and len(value) == 1
        and value.keys() <= {*_WHOLE_ITEM_RESULTS}
    ):
        (answer,) = value.values()
        is_single = isinstance(answer, list) and len(answer) == 1 and isinstance(answer[0], str)
        return answer[0] if is_single else answer
    return values


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False) if value else None
    return value
