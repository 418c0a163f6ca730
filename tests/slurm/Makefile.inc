EXTRA_DIST += tests/slurm/slurm.py tests/slurm/test_job_array.py tests/slurm/test_mpi_job.py

# Every daemon and job lives in these namespaces, which have only loopback and end with the tests.
# make slurm ONLY=requeued runs the tests with that in their names.
.PHONY: slurm
slurm: all
	@SSPFW_BUILD=. PYTHONPATH=$(srcdir)/tests/e2e unshare --net --uts --ipc --pid --mount-proc --kill-child \
		$(PYTHON) -B -m unittest discover -v -s $(srcdir)/tests/slurm $(if $(ONLY),-k "$(ONLY)")
