"""What the programs of kernels/gallery/values should give, on either engine."""

# Name: the kind, and words of the line of the first site.
EXPECTED = {
    "copy_from_ended_frame": ("lifetime", "cudaMemcpyAsync"),
    "absent_source": ("uninitialised", "__shfl_down_sync"),
    "shared_overrun": ("bounds", "tile[thread + 1] = values"),
    "unwritten_tail": ("uninitialised", "sum += value"),
    "overrun_in_pool": ("bounds", "rows[row] = row"),
    "stale_workspace": ("lifetime", "void prepare"),
    "softmax_overflow": ("nan", "__expf"),
}
CHECKS = ("--checks", "uninitialised,bounds,lifetime,undefined,nan")
