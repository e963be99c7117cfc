"""Time the library beside its peers, then at scale, then everything else: `make bench`.

Give some of the words "peers", "scale" and "others" to run only those parts.
"""

import os
import platform
import sys

# One thread on both sides, set before NumPy, JAX or R start.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["MPLBACKEND"] = "agg"


def main(wanted):
    import others
    import peers
    import scale

    parts = {"peers": peers, "scale": scale, "others": others}
    if unknown := set(wanted) - set(parts):
        sys.exit(f"Unknown part {unknown.pop()!r}. Choose from {', '.join(parts)}.")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in wanted or parts:
        print()
        parts[name].report()


if __name__ == "__main__":
    main(sys.argv[1:])
