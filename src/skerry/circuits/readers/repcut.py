"""RepCut's weighted graph: the counts of edges and nodes, then each node's label, weight and successors."""

import numpy as np

from skerry.circuits.netlist import NO_FUNCTION, Netlist
from skerry.circuits.readers.ordering import in_order, starts
from skerry.circuits.readers.source import Source, quoted

MAX_WEIGHT = 2**31 - 1  # of all nodes together


def read_graph(source: Source) -> Netlist:
    rows = [(number, line.partition("#")[0]) for number, line in enumerate(source.lines(), 1)]
    (header_line, header), *rows = [row for row in rows if row[1].strip()] or [(1, "")]
    try:
        edge_count, node_count = map(int, header.split())
    except ValueError:
        raise source.error(
            f"expected the counts of edges and nodes, not {quoted(header)}", header_line
        ) from None
    source.check_size(len(rows))

    def check_count(what: str, claimed: int, held: int) -> None:
        if claimed != held:
            hint = "; is it truncated?" if held < claimed else ""
            raise source.error(
                f"the header claims {claimed:,} {what}, but the file holds {held:,}{hint}", header_line
            )

    check_count("nodes", node_count, len(rows))
    weights, fanouts, successors = [], [], []
    for number, line in rows:
        try:
            _, weight, *listed = line.split()
            weights.append(float(weight))
            ids = list(map(int, listed))
        except ValueError:
            raise source.error(
                f"expected a label, a weight and the ids of successors, not {quoted(line)}", number
            ) from None
        if not abs(weights[-1]) <= MAX_WEIGHT:
            raise source.error(f"a weight can be at most {MAX_WEIGHT:,}, not {quoted(weight)}", number)
        if ids and not 0 <= min(ids) <= max(ids) < node_count:
            raise source.error(f"a successor's id must be from 0 to {node_count - 1}", number)
        fanouts.append(len(ids))
        successors += ids
    check_count("edges", edge_count, len(successors))
    source.check_size(node_count, edge_count)
    netlist = _used_nodes(
        source, np.array(weights), np.repeat(np.arange(node_count), fanouts), np.array(successors, np.int64)
    )
    if netlist.weights.sum() > MAX_WEIGHT:
        raise source.error(f"the weights can add up to at most {MAX_WEIGHT:,}; scale them down")
    return in_order(netlist, source, lambda node: rows[int(netlist.name(node))][0])


def _used_nodes(source: Source, weights: np.ndarray, tails: np.ndarray, heads: np.ndarray) -> Netlist:
    """Leave out the nodes of negative weight, and their edges. Other weights are rounded down."""
    used = weights >= 0
    ids, node_of = np.flatnonzero(used), (np.cumsum(used) - 1).astype(np.int32)
    kept = used[tails] & used[heads]
    tails, heads = node_of[tails[kept]], node_of[heads[kept]]
    sinks = np.flatnonzero(np.bincount(tails, minlength=len(ids)) == 0).astype(np.int32)
    whole = weights[ids].astype(np.int64)
    rounded = np.count_nonzero(whole != weights[ids])
    none = np.empty(0, np.int32)
    return Netlist(
        source=source.name,
        fanin_start=starts(np.bincount(heads, minlength=len(ids))),
        fanins=tails[np.argsort(heads, kind="stable")],
        weights=whole,
        latch_values=none,
        latch_inputs=none,
        output_nodes=sinks,
        input_nodes=none,
        latch_names=[],
        output_names=list(map(str, ids[sinks].tolist())),
        names=dict(enumerate(map(str, ids.tolist()))),
        functions=[],
        function_of=np.full(len(ids), NO_FUNCTION, np.int32),
        latch_inverted=np.empty(0, np.bool_),
        output_inverted=np.zeros(len(sinks), np.bool_),
        latch_initial=np.empty(0, np.uint8),
        graph_ids=ids,
        notes=[f"{rounded:,} weights with a fraction are rounded down"] if rounded else [],
    )
