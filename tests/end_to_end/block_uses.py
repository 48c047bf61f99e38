"""What the cases of tests/emulated/block_uses.cu should give, on either engine."""

RIGHT = ("inside", "packed", "unused-tail", "table", "end-pointer", "whole-pool", "from-one", "byte-atomics")
# Case: the kind, the access, and words of its line.
WRONG = {
    "one-past": ("bounds", "write", "// stores"),
    "one-past-packed": ("bounds", "write", "// stores"),
    "one-before": ("bounds", "write", "// stores"),
    "used-tail": ("bounds", "read", "// loads vectors"),
    "wild-index": ("bounds", "read", "// gathers"),
    "past-in-table": ("bounds", "write", "// follows the table"),
    "freed-in-table": ("lifetime", "write", "// follows the table"),
    "after-free": ("lifetime", "write", "// stores"),
    "writes-freed-neighbour": ("lifetime", "write", "// stores a value"),
    "reads-freed-neighbour": ("lifetime", "read", "// loads a value"),
    "long-copy": ("bounds", "write", "// copies too much"),
}
