"""Starts a worker's fitting process."""

from safelabel.service.processes import importing

with importing():
    from safelabel.service.jobs.child import main

main()
