"""Puts a graph's nodes in running order. Some tools that convert to FP16 leave them out of it."""

from graphlib import TopologicalSorter

from onnx import GraphProto


def sort_nodes(graph: GraphProto) -> None:
    """Sort in place, unless they are in order already. Raises ValueError if they form a cycle."""
    makers = {name: place for place, node in enumerate(graph.node) for name in node.output if name}
    needs = {place: [makers[name] for name in node.input if name in makers] for place, node in enumerate(graph.node)}
    if any(before >= place for place, earlier in needs.items() for before in earlier):
        nodes = [graph.node[place] for place in TopologicalSorter(needs).static_order()]
        ordered = GraphProto(node=nodes)
        del graph.node[:]
        graph.node.extend(ordered.node)
