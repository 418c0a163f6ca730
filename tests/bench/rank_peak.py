"""Runs a command as an MPI rank, and writes its peak RSS in bytes to FOLDER/RANK: rank_peak.py FOLDER COMMAND..."""
import os
import sys

_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(os.path.join(sys.argv[1], os.environ["OMPI_COMM_WORLD_RANK"]), "w", encoding="ascii") as file:
    print(usage.ru_maxrss * 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
